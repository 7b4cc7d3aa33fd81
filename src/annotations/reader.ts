// Reads the annotations of stored sessions.

import { readFileSync, statSync } from 'node:fs'
import type { StoredSession } from '../dsh/source.ts'
import { findHomeOfSessionPath } from '../dsh/store/location.ts'
import { parseAnnotationLine } from './parse.ts'
import { getAnnotationPath, MAX_FILE_BYTES } from './paths.ts'
import type { AnnotationRecord } from './records.ts'
import { buildSessionAnnotations, type SessionAnnotations } from './session-annotations.ts'

type SessionLocation = Pick<StoredSession, 'info' | 'file' | 'home'>

/** A log in a copy of a home directory, such as a CI artifact, has its annotations in the same copy. */
function findAnnotationFile({ info, file, home = file && findHomeOfSessionPath(file.path) }: SessionLocation) {
  if (home === undefined) return undefined
  const path = getAnnotationPath(home, info.id)
  try {
    const stats = statSync(path, { throwIfNoEntry: false })
    return stats && { path, stats }
  } catch {
    // A parent is inaccessible or is not a directory, so the plugin could not write there either.
    return undefined
  }
}

/** Returns a value that changes whenever the annotations of `session` do, or '' if it has none. Costs one `stat`. */
export function getAnnotationFingerprint(session: SessionLocation): string {
  const stats = findAnnotationFile(session)?.stats
  return stats ? `${stats.size}:${stats.mtimeMs}` : ''
}

/** Most lines are `usage` records, which duplicate the log. They are parsed only with `includesUsage`. */
export function readAnnotationRecords(
  path: string,
  includesUsage: boolean,
  stats = statSync(path),
): AnnotationRecord[] {
  // Concurrent writers can each exceed `MAX_FILE_BYTES` by one batch.
  if (!stats.isFile() || stats.size > 2 * MAX_FILE_BYTES)
    throw new Error(`${path} is not a regular file of at most ${(2 * MAX_FILE_BYTES) / 2 ** 20} MiB`)
  return readFileSync(path, 'utf8')
    .split('\n')
    .filter((line) => includesUsage || !line.startsWith('{"type":"usage"'))
    .flatMap((line) => parseAnnotationLine(line) ?? [])
}

/** Returns undefined if `session` has no annotations. Throws if its file exists but cannot be read. */
export function readAnnotations(session: SessionLocation): SessionAnnotations | undefined {
  const file = findAnnotationFile(session)
  if (!file) return undefined
  const records = readAnnotationRecords(file.path, false, file.stats)
  // Earlier records belong to a deleted session that had the same id.
  const ownRecords = records.filter(({ time }) => time >= (session.info.createdAt ?? 0))
  return { ...buildSessionAnnotations(ownRecords), hasPredecessor: ownRecords.length < records.length }
}
