// Resolves a user's query to a session, and to the source that contains its parent and subagents.
import { existsSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { getErrorMessage } from '../../util/type-guards.ts'
import type { SessionInfo } from '../events.ts'
import { hasIdPrefix, matchSessionsByIdPrefix } from '../session-ids.ts'
import type { RecordStream, SessionSource, StoredSession } from '../source.ts'
import { detectArchiveFormat, readGzipFile } from './archive.ts'
import { findCurrentLog, isInProjectDirectory, type LogListingEntry, scanProjectDirectory } from './directories.ts'
import { StoreError } from './errors.ts'
import { DEFAULT_READ_LIMITS } from './limits.ts'
import { findHomeOfSessionPath } from './location.ts'
import { SessionLog } from './log.ts'
import {
  compareByModifiedDesc,
  createLogSource,
  createSourceFromListing,
  formatTruncatedList,
  getSessionsDirectory,
  listLogs,
  openLog,
} from './sessions.ts'

export interface ResolvedSession {
  session: StoredSession
  /** The source to search for the session's parent and subagents. */
  source: SessionSource
}

/** Finds a session by `query`: a log file, an export, a session directory, an id or an id prefix. */
export async function findSession(home: string, query: string): Promise<ResolvedSession> {
  const stats = statSync(query, { throwIfNoEntry: false })
  const path = stats?.isDirectory() ? findCurrentLog(query) : stats && query
  if (path) return assignHomeToCopies(await openSessionFile(home, path), home)
  if (!/[/\\]|\.(jsonl|zstd?$|zip$|gz$)/.test(query))
    return { session: findLogById(home, query), source: createLogSource(home) }
  throw new StoreError(stats ? `${query} is a directory with no session log` : `no such file: ${query}`)
}

/** Marks each session that is outside any home directory as a snapshot of a session of `home`, which it may be. */
function assignHomeToCopies({ session, source }: ResolvedSession, home: string): ResolvedSession {
  const assignHome = (stored: StoredSession): StoredSession =>
    stored.file && findHomeOfSessionPath(stored.file.path)
      ? stored
      : Object.assign(stored, { home, isSnapshot: true as const })
  return {
    session: assignHome(session),
    source: {
      unreadable: source.unreadable,
      sessions: (createdSince) => Iterator.from(source.sessions(createdSince)).map(assignHome),
    },
  }
}

async function openSessionFile(home: string, path: string): Promise<ResolvedSession> {
  const archiveFormat = detectArchiveFormat(path)
  if (archiveFormat === 'zip') return (await import('./export.ts')).readExport(path, DEFAULT_READ_LIMITS)
  const session = new SessionLog(
    path,
    DEFAULT_READ_LIMITS,
    archiveFormat === 'gzip' ? readGzipFile(path, DEFAULT_READ_LIMITS) : undefined,
  )
  const directory = dirname(resolve(path))
  const subagentsDirectory = join(directory, 'subagents')
  if (existsSync(subagentsDirectory))
    return {
      session,
      source: createSourceFromListing(() => scanProjectDirectory(subagentsDirectory).sort(compareByModifiedDesc)),
    }
  // For a log in a copy of a sessions directory, such as a CI artifact, related sessions are in the same copy.
  const isInStore = /^(--.*--|_no-cwd)$/.test(basename(dirname(directory)))
  const root = isInStore ? dirname(dirname(directory)) : getSessionsDirectory(home)
  return { session, source: createSourceFromListing((createdSince) => listLogs(root, { createdSince })) }
}

function findLogById(home: string, query: string): StoredSession {
  const logs = listLogs(getSessionsDirectory(home), { id: (id) => hasIdPrefix(id, query) })
  const candidates = logs.flatMap((log) => (log.id === undefined ? [] : { ...log, id: log.id }))
  const [match, ...others] = matchSessionsByIdPrefix(candidates, query)
  if (!match) {
    const problemSuffix = logs[0] ? ` (${logs[0].problem})` : ''
    throw new StoreError(`no session id in ${getSessionsDirectory(home)} begins with "${query}"${problemSuffix}`)
  }
  if (others.length === 0) return openLog(match)
  const hasSameId = others.every(({ id }) => id === match.id)
  const names = [match, ...others].map(({ id, path }) => (hasSameId ? path : id))
  throw new StoreError(`"${query}" matches ${names.length} sessions: ${formatTruncatedList(names)}`)
}

/**
 * Returns the most recently active top-level session started in `cwd`, or else in any directory. Throws if an
 * unreadable log may be that session, so that an older session is not returned instead. Skips a session whose records
 * `isCandidate` rejects.
 */
export function findLatestSession(
  home: string,
  cwd: string,
  isCandidate?: (records: RecordStream) => boolean,
): ResolvedSession {
  let latest: LogListingEntry | undefined
  for (const log of listLogs(getSessionsDirectory(home))) {
    const info = tryReadSessionInfo(log)
    if (info?.subagent || log.advisory) continue
    const isInDirectory = info ? info.cwd === cwd : isInProjectDirectory(cwd, log.path)
    if ((latest && !isInDirectory) || (info && isCandidate?.(readLog(log)) === false)) continue
    latest = log
    if (isInDirectory) break
  }
  if (!latest) throw new StoreError(`no top-level session in ${getSessionsDirectory(home)}`)
  try {
    return { session: openLog(latest), source: createLogSource(home) }
  } catch (error) {
    throw new StoreError(`cannot read a log that may be the latest session: ${getErrorMessage(error)}`)
  }
}

/** Every log in a home directory is read synchronously. */
const readLog = (log: LogListingEntry) => openLog(log).read('partial') as RecordStream

function tryReadSessionInfo(log: LogListingEntry): SessionInfo | undefined {
  try {
    return openLog(log).info
  } catch {
    return undefined
  }
}
