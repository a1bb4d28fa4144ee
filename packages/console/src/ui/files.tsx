import type { ContentPart, FilePart, SessionHandle } from "@midturn/sdk-client";
import type { DraftFile } from "@midturn/sdk-client/react";
import { type ReactNode, useEffect, useState } from "react";
import { Button } from "./button.js";
import { formatSize } from "./format.js";
import { Icon } from "./icon.js";
import { ErrorAlert } from "./status.js";
import { useAction } from "./use-action.js";

type FileInfo = Pick<DraftFile, "name" | "mediaType" | "size">;

// SVG is excluded: opened in its own tab, it could run scripts in this origin.
const PREVIEWABLE_TYPES = /^image\/(png|jpeg|gif|webp|avif)$/;
const MAX_PREVIEW_BYTES = 5 * 2 ** 20;

/** Returns the file parts of `content`. */
export function getFileParts(content: readonly ContentPart[]): FilePart[] {
  return content.flatMap(({ part }) => (part.case === "file" ? [part.value] : []));
}

/** Lists files by name and size. With `onRemove`, each has a remove button. */
export function FileChips<T extends FileInfo>(props: {
  files: readonly T[];
  onRemove?(file: T): void;
}): ReactNode {
  const { files, onRemove } = props;
  if (files.length === 0) return null;
  return (
    <ul className="files" aria-label="Attachments">
      {[...files.entries()].map(([index, file]) => (
        <li key={index} className="chip">
          <FileLabel file={file} />
          {onRemove && <Button icon="close" label={`Remove ${file.name}`} onClick={() => onRemove(file)} />}
        </li>
      ))}
    </ul>
  );
}

/** A download button for a file stored on the host, with a preview if it is an image. */
export function StoredFile({ file, session }: { file: FilePart; session: SessionHandle }): ReactNode {
  const [runAction, error] = useAction();
  const [previewUrl, setPreviewUrl] = useState<string>();

  useEffect(() => {
    if (!PREVIEWABLE_TYPES.test(file.mediaType) || file.size > MAX_PREVIEW_BYTES) return;
    const controller = new AbortController();
    const objectUrlPromise = createObjectUrl(session, file, file.mediaType, controller.signal).catch(
      () => undefined,
    );
    void objectUrlPromise.then(setPreviewUrl);
    return () => {
      controller.abort();
      void objectUrlPromise.then((objectUrl) => objectUrl && URL.revokeObjectURL(objectUrl));
    };
  }, [session, file]);

  async function downloadFile() {
    const href = await createObjectUrl(session, file, "application/octet-stream");
    Object.assign(document.createElement("a"), { href, download: file.name || "attachment" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  return (
    <div className="stored-file">
      {previewUrl && <img src={previewUrl} alt={file.name || "An attached image"} />}
      <button type="button" className="chip" title="Download" onClick={() => runAction(downloadFile)}>
        <FileLabel file={file} />
      </button>
      <ErrorAlert error={error} />
    </div>
  );
}

function FileLabel({ file }: { file: FileInfo }) {
  return (
    <>
      <Icon name="file" />
      <bdi className="clip">{file.name || file.mediaType}</bdi>
      <span className="muted">{formatSize(file.size)}</span>
    </>
  );
}

async function createObjectUrl(session: SessionHandle, file: FilePart, type: string, signal?: AbortSignal) {
  const bytes = await session.getFile(file, { signal });
  return URL.createObjectURL(new Blob([bytes as BlobPart], { type }));
}
