// Interfaces for sources of stored sessions: log files, dsh's SQLite store, an export, or dsh's query service.

import type { SessionInfo } from './events.ts'

export interface SessionSource {
  /**
   * Iterates over sessions, most recently active first. Headers are read lazily. Sessions created before `createdSince`
   * may be omitted.
   */
  sessions(createdSince?: number): Iterable<StoredSession>
  /** The logs skipped so far. Check it after iterating: a total that omits these is partial. */
  readonly unreadable: readonly UnreadableLog[]
}

export interface UnreadableLog {
  path: string
  /** An error message that includes `path`. */
  reason: string
  /** The modification time, or `Infinity` if unknown. */
  modifiedAt: number
}

export interface StoredSession {
  readonly info: SessionInfo
  /** Identifies the stored data, for change detection. Absent for a session in a zip archive or read from dsh. */
  readonly file?: LogFile
  /** The dsh home directory that contains the session. Set only if `file` does not imply it. */
  readonly home?: string
  /** Set for a copy, such as an export. The session in `home` may have continued since it was made. */
  readonly isSnapshot?: true
  /** Whether dsh has the session loaded. Set only inside dsh. */
  readonly live?: boolean
  read(parseMode: ParseMode): RecordStream | Promise<RecordStream>
}

/** For a session in dsh's SQLite store: `DATABASE#ID`, the time of its last event, and an estimate of its size. */
export interface LogFile {
  path: string
  /** The modification time, in epoch milliseconds. */
  modifiedAt: number
  bytes: number
  /** `bytes` is suitable for change detection and scheduling, but must not be reported. */
  isSizeEstimated?: boolean
}

/**
 * `content` parsing may drop the chunks of responses, with their timing, and the UI metadata of tool results. `partial`
 * parsing may also drop the text of responses. Both preserve every count and outcome.
 */
export type ParseMode = 'whole' | 'content' | 'partial'

export interface RecordStream {
  /** The session's records in order, excluding inherited ones. Batches are read lazily. */
  batches: Iterable<readonly unknown[]>
  /** The corruption found so far. */
  corruption: CorruptionStats
  /**
   * The inherited records that still apply to a fork and that dsh does not log again. Set by the time of the first
   * batch.
   */
  inherited?: unknown[]
}

export interface CorruptionStats {
  /** Lines that are not JSON objects. */
  badLines: number
  /** zstd frames that failed to decode. Adjacent frames whose boundary is lost count as one. */
  corruptFrames: number
  /** The file ends in the middle of a line or frame, as after a crash or during a write. */
  tornTail: boolean
}

export const createEmptyCorruptionStats = (): CorruptionStats => ({ badLines: 0, corruptFrames: 0, tornTail: false })

/** Returns the file path or id of a session, for use in messages. */
export const getSessionDisplayName = ({ file, info }: StoredSession) => file?.path ?? `session ${info.id}`

/** Returns the log's modification time, or `Infinity` for a session without a file. */
export const getModifiedAt = ({ file }: StoredSession) => file?.modifiedAt ?? Infinity
