import { type ComponentType, lazy, type ReactNode, Suspense } from "react";
import { Boundary } from "../controls/boundary.js";
import { Dialog } from "../controls/dialog.js";
import { NeedsReload } from "../controls/empty-state.js";

/** A dialog whose code loads when it is first opened, which keeps it out of the first load. */
export function lazyDialog<Props extends { onClose(): void }>(
  load: () => Promise<{ default: ComponentType<Props> }>,
): ComponentType<Props> {
  const Loaded = lazy(load);
  return (props): ReactNode => {
    const failure = (
      <Dialog title="Something went wrong" onClose={props.onClose}>
        <NeedsReload title="This could not be shown" />
      </Dialog>
    );
    return (
      <Boundary fallback={failure}>
        <Suspense>
          <Loaded {...props} />
        </Suspense>
      </Boundary>
    );
  };
}
