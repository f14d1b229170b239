import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

type ButtonProps = ComponentProps<"button"> & { tone?: "primary" | "quiet" | "danger" };

/** A button with words on it. */
export function Button({ tone, className = "", ...props }: ButtonProps): ReactNode {
  return <button type="button" className={`button ${tone ?? ""} ${className}`} {...props} />;
}

/** A button that shows only an icon. `label` is its name and its tooltip. */
export function IconButton(props: ButtonProps & { icon: LucideIcon; label: string }): ReactNode {
  const { icon: Icon, label, tone, className = "", ...rest } = props;
  return (
    <button
      type="button"
      className={`icon-button ${tone ?? ""} ${className}`}
      aria-label={label}
      title={label}
      {...rest}
    >
      <Icon />
    </button>
  );
}
