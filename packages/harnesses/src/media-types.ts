/** The media types of attachments that are sent to an agent as images. */
export const imageMediaTypes: readonly string[] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
