/** The address that `midturn serve` listens on by default. */
export const defaultUrl = "http://127.0.0.1:7420";
