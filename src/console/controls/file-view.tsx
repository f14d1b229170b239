import { FileText } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Attachment } from "../../client/index.js";
import { Problem, useAction } from "./action.js";
import { Button } from "./button.js";
import { Dialog } from "./dialog.js";
import { saveFile } from "./save-file.js";
import { useNear } from "./use-near.js";
import "./file-view.css";

/** Not SVG: opened in a tab of its own, its blob would be a page with the console's origin. */
const PICTURE_TYPE = /^image\/(png|jpeg|gif|webp|avif)$/;

/** Larger pictures load one at a time, or they would take all of the browser's six connections on a slow link. */
const LARGE_BYTES = 256 * 1024;
let lastLoad: Promise<unknown> = Promise.resolve();

function inTurn(load: () => Promise<Blob>): Promise<Blob> {
  const loading = lastLoad.then(load);
  lastLoad = loading.then(
    () => {},
    () => {},
  );
  return loading;
}

/** A size as people read it. */
export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${Math.round(bytes / 1024)} KB` : `${Number((bytes / 1024 ** 2).toFixed(1))} MB`;
}

/** Bytes as an image if they are one, and an icon otherwise. */
export function Picture({ bytes, type, name }: { bytes?: Blob; type: string; name: string }): ReactNode {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = bytes && PICTURE_TYPE.test(type) ? URL.createObjectURL(new Blob([bytes], { type })) : undefined;
    setUrl(made);
    return () => void (made && URL.revokeObjectURL(made));
  }, [bytes, type]);
  return url ? <img src={url} alt={name} onError={() => setUrl(undefined)} /> : <FileText className="muted" />;
}

/** A file's name and size. */
export function FileLabel({ name, size, icon }: { name: string; size: number; icon?: ReactNode }): ReactNode {
  return (
    <>
      {icon ?? <FileText className="muted" />}
      <span className="one-line">{name}</span>
      <span className="file-size">{formatBytes(size)}</span>
    </>
  );
}

interface FileViewProps extends Omit<Attachment, "id"> {
  /** Must keep its identity: an image is loaded again when it changes. */
  load(): Promise<Blob>;
}

/** A file in a message: an image is shown, anything else can be saved. */
export function FileView({ name, size, mimeType, load }: FileViewProps): ReactNode {
  const [isNear, ref] = useNear();
  const [bytes, setBytes] = useState<Blob>();
  const [isEnlarged, setEnlarged] = useState(false);
  const { run, isBusy, problem } = useAction();
  const isPicture = PICTURE_TYPE.test(mimeType);
  useEffect(() => {
    if (isPicture && isNear) void run(() => (size > LARGE_BYTES ? inTurn(load) : load()).then(setBytes));
  }, [isPicture, isNear, run, load, size]);

  const save = (): Promise<void> => run(async () => saveFile(bytes ?? (await load()), name));
  const picture = <Picture bytes={bytes} type={mimeType} name={name} />;
  return (
    <div ref={ref}>
      {isPicture && !problem ? (
        <button type="button" className="thumbnail" aria-label={`Enlarge ${name}`} onClick={() => setEnlarged(true)}>
          {picture}
        </button>
      ) : (
        <button type="button" className="file" aria-label={`Download ${name}`} disabled={isBusy} onClick={save}>
          <FileLabel name={name} size={size} />
        </button>
      )}
      <Problem text={problem} />
      {isEnlarged && (
        <Dialog title={name} onClose={() => setEnlarged(false)}>
          <div className="enlarged">{picture}</div>
          <footer>
            <Button onClick={save}>Download</Button>
          </footer>
        </Dialog>
      )}
    </div>
  );
}
