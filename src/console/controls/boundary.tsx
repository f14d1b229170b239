import { Component, type ReactNode } from "react";

interface BoundaryProps {
  children: ReactNode;
  fallback: ReactNode;
  /** The children get another try when this changes. */
  resetKey?: unknown;
}

interface BoundaryState {
  hasFailed: boolean;
  resetKey?: unknown;
}

/** Keeps a failure to draw its children from taking down the page. */
export class Boundary extends Component<BoundaryProps, BoundaryState> {
  override state: BoundaryState = { hasFailed: false, resetKey: this.props.resetKey };

  static getDerivedStateFromError(): Partial<BoundaryState> {
    return { hasFailed: true };
  }

  static getDerivedStateFromProps({ resetKey }: BoundaryProps, state: BoundaryState): BoundaryState | null {
    return Object.is(resetKey, state.resetKey) ? null : { hasFailed: false, resetKey };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
