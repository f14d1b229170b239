import { ArrowLeft, ChevronRight, FolderGit2, Folder as FolderIcon } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import type { Client, Folder, Host } from "../../client/index.js";
import { Button, IconButton } from "../controls/button.js";
import { Dialog } from "../controls/dialog.js";
import { folderName } from "../shell/workspace-facts.js";
import { AnswerState } from "./answer-state.js";
import { useAnswer } from "./use-answer.js";

/** A folder's name over its path. */
export function FolderLabel({ path, repository }: Folder): ReactNode {
  return (
    <>
      {repository ? <FolderGit2 /> : <FolderIcon />}
      <span className="grow folder-label">
        <bdi className="one-line">{folderName(path)}</bdi>
        <small className="one-line muted">
          <bdi dir="ltr">{path}</bdi>
        </small>
      </span>
    </>
  );
}

const folded = (text: string): string => text.normalize().toLowerCase();

interface FolderPickerProps {
  client: Client;
  hostId: string;
  host: Host;
  onChoose(path: string): void;
  onClose(): void;
}

/** Offers a host's recent folders and repositories, and browses the rest. */
export function FolderPicker({ client, hostId, host, onChoose, onClose }: FolderPickerProps): ReactNode {
  const [opened, setOpened] = useState<string>();
  const [typed, setTyped] = useState("");
  const listing = useAnswer(
    useMemo(
      () => (opened ? (signal: AbortSignal) => client.listFolders(hostId, opened, { signal }) : undefined),
      [client, hostId, opened],
    ),
  );
  function open(path?: string): void {
    setOpened(path);
    setTyped("");
  }

  const others = host.repositories.filter(({ path }) => !host.recent.some((recent) => recent.path === path));
  const groups = opened
    ? { Folders: listing.value?.folders ?? [] }
    : { Recent: host.recent, Repositories: others, Browse: host.roots };
  const matches = ({ path }: Folder): boolean => folded(opened ? folderName(path) : path).includes(folded(typed));
  const shown = Object.entries(groups)
    .map(([heading, folders]: [string, Folder[]]) => ({ heading, folders: folders.filter(matches) }))
    .filter(({ folders }) => folders.length > 0);
  // This reaches a hidden folder, and one of more than a listing holds.
  const typedPath = opened && !typed.startsWith("/") ? `${opened}/${typed}` : typed;

  return (
    <Dialog title="Choose a folder" onClose={onClose}>
      {opened && (
        <div className="row">
          <IconButton icon={ArrowLeft} label="Back" onClick={() => open(listing.value?.parent)} />
          <FolderLabel path={listing.value?.path ?? opened} repository={listing.value?.repository ?? false} />
          <Button tone="primary" disabled={!listing.value} onClick={() => onChoose(listing.value?.path ?? opened)}>
            Choose
          </Button>
        </div>
      )}
      <div className="folder-groups">
        {opened && <AnswerState answer={listing} waiting="Reading the folder…" />}
        {shown.map(({ heading, folders }) => (
          <section key={heading} aria-label={heading}>
            {!opened && <h3>{heading}</h3>}
            {folders.map((folder) => {
              const isChoice = heading !== "Browse" && (!opened || folder.repository);
              return (
                <div key={folder.path} className="row">
                  <button type="button" className="row grow" onClick={() => (isChoice ? onChoose : open)(folder.path)}>
                    <FolderLabel {...folder} />
                    {!isChoice && <ChevronRight />}
                  </button>
                  {isChoice && (
                    <IconButton
                      icon={ChevronRight}
                      label={`Open ${folderName(folder.path)}`}
                      onClick={() => open(folder.path)}
                    />
                  )}
                </div>
              );
            })}
          </section>
        ))}
        {shown.length === 0 && typed && <Button onClick={() => open(typedPath)}>Open it as a path</Button>}
        {shown.length === 0 && !typed && listing.value && <p className="muted">It has no folders in it.</p>}
        {listing.value?.truncated && <p className="muted">It has more folders than these. Type the name of one.</p>}
      </div>
      <input
        className="field"
        type="search"
        aria-label="Filter, or type a path"
        placeholder="Filter, or type a path"
        autoCapitalize="off"
        spellCheck={false}
        data-optional
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
    </Dialog>
  );
}
