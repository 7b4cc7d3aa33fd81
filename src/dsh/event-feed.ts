// Listeners for live dsh events. They run inside dsh's `emit`, so they only create entries for later processing. dsh's
// events are immutable; the clock and a session's request state are not, so those are read here.

import { asRecord } from '../util/type-guards.ts'
import { parseEvent } from './adapter.ts'
import { getRequestState, getSessionInfo, type RequestState } from './agent-services.ts'
import type { HostContext } from './context.ts'
import type { KnownEvent, SessionInfo, UnloggedRequest } from './events.ts'

/** `emittedAt` is the time at which dsh called the listener, in epoch milliseconds. */
export type FeedEntry = { session: object; emittedAt: number } & (
  | { kind: 'event'; event: unknown }
  /** Precedes the first `event` entry of `session`. */
  | { kind: 'attached'; requestState: RequestState }
  | { kind: 'streaming' | 'idle' | 'disposed' }
  /** An unlogged request. It can end after dsh has disposed of its session, so `session` is not dsh's object. */
  | { kind: 'request'; session: SessionInfo; request: UnloggedRequest }
)

/** Only the time of the last of a session's consecutive stream frames has an effect. */
export const supersedesEntry = (entry: FeedEntry, previous: FeedEntry): boolean =>
  entry.kind === 'streaming' && previous.kind === 'streaming' && entry.session === previous.session

export interface EventFeedHandler {
  /** Must not throw. */
  onEntry(entry: FeedEntry): void
  /** Called at the first step of a turn, when dsh has just listed its skills and its registry responds from a cache. */
  onSkillsListed(session: SessionInfo): void
}

const LIFECYCLE_EVENT_TYPES = new Set<unknown>([
  'turn/start',
  'turn/end',
  'request/header',
  'compaction/start',
  'compaction/summary',
  'compaction/end',
  'working-directory/change',
  'workspace-root/change',
])

/** Parses only the rare events that bound a turn or a compaction, or change its route or directory. */
export function parseLifecycleEvent(raw: unknown): KnownEvent | undefined {
  const event = LIFECYCLE_EVENT_TYPES.has(asRecord(raw).type) ? parseEvent(raw) : undefined
  return event?.kind === 'skipped' ? undefined : event
}

/** Up to format v1, each chunk of a response is an event. Only two types of chunk affect its usage. */
export function affectsUsage(raw: unknown): boolean {
  const { type, data } = asRecord(raw)
  if (type !== 'assistant/chunk') return true
  const chunkType = asRecord(asRecord(data).chunk).type
  return chunkType === 'usage' || chunkType === 'finish'
}

/** Subscribes to dsh's events until the plugin is unloaded. */
export function openEventFeed(ctx: HostContext, { onEntry, onSkillsListed }: EventFeedHandler): void {
  const attachedSessions = new WeakSet<object>()
  const addSignal = (kind: 'streaming' | 'idle' | 'disposed', session: unknown) =>
    onEntry({ kind, session: asRecord(session), emittedAt: Date.now() })

  ctx.on('session/event', (rawSession, event) => {
    const session = asRecord(rawSession)
    const emittedAt = Date.now()
    if (!attachedSessions.has(session)) {
      attachedSessions.add(session)
      onEntry({ kind: 'attached', session, emittedAt, requestState: getRequestState(session) })
    }
    onEntry({ kind: 'event', session, emittedAt, event })
    try {
      const { type, data } = asRecord(event)
      const info = type === 'step/start' && asRecord(data).step === 1 && getSessionInfo(session)
      if (info) onSkillsListed(info)
    } catch {
      // Processing the entry reads the same properties, and reports the error.
    }
  })
  ctx.on('agent/assistant-stream', (payload) => {
    const { agent, frame } = asRecord(payload)
    // The `end` frame is emitted after the response is logged.
    if (asRecord(frame).type !== 'end') addSignal('streaming', asRecord(agent).session)
  })
  ctx.on('agent/status', (change) => {
    const { agent, status } = asRecord(change)
    if (status === 'idle') addSignal('idle', asRecord(agent).session)
  })
  ctx.on('session/disposed', (session) => addSignal('disposed', session))
}
