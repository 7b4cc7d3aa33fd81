// Determines the lines that a completed tool call changed, since dsh logs no line counts. Prefers the hunks in the
// result metadata, which most edits have and which reflect the actual change. Falls back to the call arguments.

import { asRecord } from '../util/type-guards.ts'
import { getTextTail, type MessageContent } from './content.ts'
import type { FileEdit } from './file-edits.ts'

/** A region of a file before and after an edit. Both sides may include unchanged lines. */
export interface ChangedLines {
  before: readonly string[]
  after: readonly string[]
}

/** `oldText` is `null` if the region had no lines. */
interface Hunk {
  path: string
  oldText: string | null
  newText: string
}

/** Splitting and diffing more characters than this would block the event loop. */
const MAX_DIFF_CHARS = 256 * 1024

/** Returns the changed lines for each of `edits`, or `undefined` for an edit whose change is not logged. */
export function getChangedLines(
  edits: readonly FileEdit[],
  { result = [], meta }: { result?: MessageContent; meta?: unknown },
): (ChangedLines[] | undefined)[] {
  const hunks = parseHunks(meta)
  const size = hunks?.reduce((sum, { oldText, newText }) => sum + (oldText?.length ?? 0) + newText.length, 0)
  if (size && size > MAX_DIFF_CHARS) return edits.map(() => undefined)
  const hunksByEdit = hunks && groupHunksByEdit(hunks, edits)
  const isOverwrite = getTextTail(result, 40).includes('\nUpdated file\n')
  return edits.map((edit) => {
    // The metadata reports a moved file as deleted, and omits a new file.
    const loggedHunks = edit.movedTo ? undefined : hunksByEdit?.get(edit)
    if (loggedHunks) return loggedHunks.map(edit.kind === 'delete' ? getDeletedLines : getHunkLines)
    if (isOverwrite) return hunks && []
    return getLinesFromArguments(edit)
  })
}

function parseHunks(meta: unknown): readonly Hunk[] | undefined {
  const { diffs } = asRecord(meta)
  return Array.isArray(diffs) && diffs.every(isHunk) ? diffs : undefined
}

function isHunk(value: unknown): value is Hunk {
  const { path, oldText, newText } = asRecord(value)
  return typeof path === 'string' && typeof newText === 'string' && (oldText === null || typeof oldText === 'string')
}

const splitPath = (path: string) => path.split(/[\\/]/).filter((segment) => !/^\.{0,2}$/.test(segment))

/**
 * Groups `hunks` by edit. Hunk paths are absolute and patch paths are usually relative, so a hunk belongs to the edit
 * whose path is its longest suffix. A path that occurs twice in a patch is ambiguous: it gets no hunks, and the patch
 * text is used.
 */
function groupHunksByEdit(hunks: readonly Hunk[], edits: readonly FileEdit[]): Map<FileEdit | undefined, Hunk[]> {
  if (edits.length === 1) return Map.groupBy(hunks, () => edits[0])
  const byPath = Map.groupBy(edits, ({ path = '' }) => splitPath(path).join('/'))
  return Map.groupBy(hunks, ({ path }) => {
    const segments = splitPath(path)
    const matchingEdits = segments.map((_, start) => byPath.get(segments.slice(start).join('/'))).find(Boolean)
    return matchingEdits?.length === 1 ? matchingEdits[0] : undefined
  })
}

function getHunkLines({ oldText, newText }: Hunk): ChangedLines {
  // A hunk omits the trailing newline of the file. Equal sides mean that only this newline changed, which git counts as
  // a changed line.
  if (oldText === newText) return { before: [''], after: ['\n'] }
  return { before: oldText?.split('\n') ?? [], after: newText === '' ? [] : newText.split('\n') }
}

const getDeletedLines = ({ oldText }: Hunk): ChangedLines => ({ before: splitLines(oldText ?? ''), after: [] })

function getLinesFromArguments({ kind, path, before, after, fragment }: FileEdit): ChangedLines[] | undefined {
  if (path === undefined || kind === 'delete' || fragment === 'every') return undefined
  if (fragment && before.length + after.length > MAX_DIFF_CHARS) return undefined
  // The remainder of a fragment's first and last lines is identical on both sides, so diffing fragments is equivalent
  // to diffing full lines.
  if (fragment) return [{ before: before.split(/\r?\n/), after: after.split(/\r?\n/) }]
  // These lines come from anywhere in the file, so a line on both sides was moved and counts as changed.
  return [
    { before: splitLines(before), after: [] },
    { before: [], after: splitLines(after) },
  ]
}

function splitLines(text: string): string[] {
  const lines = text.split('\n')
  if (lines.at(-1) === '') lines.pop()
  return lines
}
