// The stored format of annotations, version 1: one JSON object per line. Times are epoch milliseconds. A reader skips
// the record types and fields that it does not know, so either can be added without a new version.

import type { UnloggedRequest } from '../dsh/events.ts'
import type { RouteSettings } from '../pricing/index.ts'

/** One signal that a plugin instance exported live. */
export interface LiveExport {
  /** An OTLP signal name, such as `metrics` or `traces`. */
  signal: string
  /** `scrape`, or the hash that `getDestinationId` returns for the OTLP endpoint. */
  destination: string
}

export interface PeriodFacts {
  dshVersion?: string
  /** The name of the repository's directory, never its path or URL. */
  repository?: string
  branch?: string
  /** False if `observeRequests` was off. */
  observesRequests: boolean
  exports: readonly LiveExport[]
  /** The process id, if the instance can be scraped later. */
  pid?: number
}

/** A model request or a web search that the session's log also has. */
export interface RecordedUsage extends Pick<UnloggedRequest, 'end' | 'route' | 'servedModel' | 'usage'> {
  /** Undefined for a request of the agent loop. */
  purpose?: string
  skill?: string
  cacheMiss?: { cause: string; tokens: number }
  search?: { provider: string; requestCount: number; isFailed?: boolean }
}

/** What reports need from the header of a session's log. */
export interface SessionIdentity {
  sessionId: string
  /** Distinguishes sessions that had the same id. */
  createdAt?: number
  /** Set for a subagent. */
  rootId?: string
  /** The configured project. */
  project?: string
}

export type AnnotationRecord = { time: number } & (
  | ({ type: 'period' } & PeriodFacts)
  /** Extends the period that began at `start` up to `time`. */
  | { type: 'checkpoint'; start: number; isClosed?: boolean }
  /** Adds an export to the period that began at `start` or, with `isLost`, removes it because data was dropped. */
  | ({ type: 'export'; start: number; isLost?: boolean } & LiveExport)
  /** The ids of spans or log records that were dropped from the outbox. */
  | ({ type: 'lost'; itemIds: readonly string[] } & LiveExport)
  | ({ type: 'route'; provider: string } & RouteSettings)
  /** `time` is when the request was known to be unlogged, which can be after its end. */
  | { type: 'request'; request: UnloggedRequest }
  /** Read only after the log has been deleted. `id` identifies a record that was written twice. */
  | ({ type: 'usage'; id: string; items: readonly RecordedUsage[] } & SessionIdentity)
)

export type RecordOfType<Type extends AnnotationRecord['type']> = Extract<AnnotationRecord, { type: Type }>

/** The leading newline terminates a partial line left by a killed process or a full disk. */
export const serializeRecord = (record: AnnotationRecord) => `\n${JSON.stringify(record)}`
