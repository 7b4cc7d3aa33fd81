// Forwards queued events to the session pipeline, and opens and closes the live sessions in it.

import { LATEST_FORMAT_VERSION, parseEvent } from '../dsh/adapter.ts'
import { getRequestState, getSessionInfo, type RequestState, toRequestEvents } from '../dsh/agent-services.ts'
import type { FeedEntry } from '../dsh/event-feed.ts'
import type { SessionInfo, SkippedEvent, UnloggedRequest } from '../dsh/events.ts'
import type { SessionPipeline, TrackedSession } from '../session/pipeline.ts'
import type { TrackerState } from '../session/session-tracker.ts'
import { MAX_SESSIONS } from './limits.ts'
import { restoreTrackerState } from './tracker-state.ts'

export type SkipReason = 'unreadable' | 'unknown_type' | 'internal_error'

export interface FeedObserver {
  onEventReceived(): void
  onEventSkipped(reason: SkipReason, event?: SkippedEvent): void
  onUnknownFormat(): void
  onError(error: unknown): void
}

export class LiveSessions {
  /** The `emittedAt` of the entry that is being processed. */
  emitTime = 0
  readonly #pipeline: SessionPipeline
  readonly #trackerStates: WeakMap<object, TrackerState>
  /** Caches session ids, to avoid reading the header for each event. */
  readonly #ids = new WeakMap<object, string>()
  /** The request state at each session's first event, until the session is tracked. */
  readonly #initialRequestStates = new WeakMap<object, RequestState>()
  readonly #observer: FeedObserver

  constructor(pipeline: SessionPipeline, trackerStates: WeakMap<object, TrackerState>, observer: FeedObserver) {
    this.#pipeline = pipeline
    this.#trackerStates = trackerStates
    this.#observer = observer
  }

  get(id: string): TrackedSession | undefined {
    return this.#pipeline.sessions.get(id)
  }

  all(): TrackedSession[] {
    return [...this.#pipeline.sessions.values()]
  }

  /** Never throws. */
  onEntry(entry: FeedEntry): void {
    const { session, emittedAt } = entry
    this.emitTime = emittedAt
    try {
      switch (entry.kind) {
        case 'event':
          this.#onEvent(session, entry.event)
          break
        case 'attached':
          this.#initialRequestStates.set(session, entry.requestState)
          break
        case 'request':
          this.#onUnloggedRequest(entry.session, entry.request)
          break
        case 'streaming':
          this.#findSession(session)?.tracker.onStreaming(emittedAt)
          break
        case 'idle':
          this.#findSession(session)?.tracker.onAgentIdle()
          break
        case 'disposed':
          this.#closeSession(this.#findSession(session))
          break
      }
    } catch (error) {
      this.#observer.onError(error)
    }
  }

  /**
   * Closes in reverse order, so that subagents end before their parents. With `isConfigReload`, requests in flight are
   * left to the next instance.
   */
  closeAll(isConfigReload: boolean): void {
    this.emitTime = Date.now()
    if (isConfigReload) for (const { tracker } of this.all()) tracker.suspendRequest()
    for (const tracked of this.all().reverse()) this.#closeSession(tracked)
  }

  #onEvent(session: object, rawEvent: unknown): void {
    this.#observer.onEventReceived()
    const event = parseEvent(rawEvent)
    if (event.kind === 'skipped') {
      this.#observer.onEventSkipped(event.reason, event)
      return
    }
    const tracked = this.#findSession(session) ?? this.#trackSession(session, rawEvent, event.time)
    if (tracked) tracked.pushEvent(event)
    else this.#observer.onEventSkipped('unreadable')
  }

  /** A session that is not tracked, such as a disposed one, is opened for this request only. */
  #onUnloggedRequest(info: SessionInfo, request: UnloggedRequest): void {
    const existing = this.get(info.id)
    const tracked = existing ?? this.#pipeline.openSession(info)
    tracked.tracker.onUnloggedRequest(request)
    if (!existing) this.#closeSession(tracked)
  }

  #findSession(session: object): TrackedSession | undefined {
    return this.get(this.#ids.get(session) ?? '')
  }

  #trackSession(session: object, firstEvent: unknown, time: number): TrackedSession | undefined {
    const info = getSessionInfo(session)
    if (!info) return undefined
    // An evicted session has already used its initial state.
    const requestEvents = toRequestEvents(this.#initialRequestStates.get(session) ?? getRequestState(session), time)
    this.#initialRequestStates.delete(session)
    this.#ids.set(session, info.id)
    const existing = this.get(info.id)
    if (existing) return existing
    if (this.#pipeline.sessions.size >= MAX_SESSIONS) this.#closeSession(this.#findEvictionCandidate())
    if (info.format > LATEST_FORMAT_VERSION) this.#observer.onUnknownFormat()
    const trackerState = restoreTrackerState(this.#trackerStates, session, firstEvent, requestEvents)
    const tracked = this.#pipeline.openSession(info, trackerState)
    tracked.restoreEvents(requestEvents)
    // A restored request header would otherwise move the start of the resumed request.
    tracked.tracker.resumeRequest()
    return tracked
  }

  #findEvictionCandidate(): TrackedSession | undefined {
    const getPriority = ({ tracker }: TrackedSession) =>
      tracker.lastActiveAt + (tracker.openTurn ? Number.MAX_SAFE_INTEGER / 2 : 0)
    let candidate: TrackedSession | undefined
    for (const tracked of this.#pipeline.sessions.values())
      if (!candidate || getPriority(tracked) < getPriority(candidate)) candidate = tracked
    return candidate
  }

  #closeSession(tracked: TrackedSession | undefined): void {
    if (!tracked) return
    this.#pipeline.sessions.delete(tracked.info.id)
    try {
      tracked.close(this.emitTime)
    } catch (error) {
      this.#observer.onError(error)
    }
  }
}
