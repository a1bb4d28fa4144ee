import type { ComponentProps, ReactNode } from "react";
import { Icon, type IconName } from "./icon.js";

interface ButtonProps extends ComponentProps<"button"> {
  icon?: IconName;
  /** The accessible name of an icon-only button. */
  label?: string;
  variant?: "plain" | "outline" | "solid";
  /** Disables the button but, unlike `disabled`, keeps it focusable. */
  unavailable?: boolean;
}

/** A button with an icon, text or both. */
export function Button(props: ButtonProps): ReactNode {
  const {
    icon,
    label,
    variant = "plain",
    unavailable,
    className = "",
    onClick,
    children,
    ...buttonProps
  } = props;
  return (
    <button
      type="button"
      className={`button ${variant} ${children ? "" : "square"} ${className}`}
      aria-label={label}
      title={label}
      aria-disabled={unavailable || undefined}
      onClick={unavailable ? undefined : onClick}
      {...buttonProps}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}
