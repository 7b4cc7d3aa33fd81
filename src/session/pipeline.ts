// The session pipeline, for live and stored sessions alike: events go through the tracker, subagent linking and shell
// analysis, and the resulting activities go to the subscribers. It performs no I/O.

import type { SessionAnnotations } from '../annotations/session-annotations.ts'
import type { KnownEvent, SessionInfo } from '../dsh/events.ts'
import { WEB_SEARCH_ROUTE } from '../dsh/vendors.ts'
import type { PricedRequest, Pricer, RouteSettings, SearchPricer } from '../pricing/index.ts'
import { type CommandAnalyzer, type CustomCheck, createCommandAnalyzer } from '../shell/index.ts'
import { isSearchBilled, priceBilledSearch } from './searches.ts'
import { SessionTracker, type TrackerState } from './session-tracker.ts'
import { createShellCommandStage } from './shell-commands.ts'
import { SubagentLinker } from './subagent-linker.ts'
import { createUnboundedHistory, type TurnHistoryStore } from './turn-history.ts'
import type { Activity, ActivityEmitter, EndedToolCall } from './types.ts'

/** One subscriber's callbacks for one session. */
export interface SessionListener {
  /** Called with each event, after the activities that it caused. */
  onEvent?(event: KnownEvent): void
  onActivity?(activity: Activity): void
  /** Called after the last event. The activities that follow end the operations that were still open. */
  onClosing?(): void
  /** The last callback, except for its subagents' activities while the session remains in the pipeline. */
  onClosed?(): void
}

/**
 * Called once for each session. `emit` sends an activity to the later subscribers, which receive it before the activity
 * that is being dispatched. Do not call `emit` before returning the listener.
 */
export type SessionSubscriber<Listener extends SessionListener = SessionListener> = (
  session: TrackedSession,
  emit: ActivityEmitter,
) => Listener

/** The part of the config that the pipeline reads. */
export interface PipelineSettings {
  audit: { shellTools: readonly string[]; checks: readonly CustomCheck[] }
  price: Pricer
  priceSearch: SearchPricer
  /** Returns the settings that the provider had at the time of `request`, if known. dsh's events do not contain them. */
  getRouteSettings?(session: SessionInfo, request: PricedRequest): RouteSettings | undefined
}

export interface PipelineOptions {
  /** Defaults to an unbounded store, which suits one stored session tree. */
  history?: TurnHistoryStore
  getProject?(cwd: string | undefined): string | undefined
  /** Called once for each stored session. */
  getAnnotations?(session: SessionInfo): SessionAnnotations | undefined
  /** Returns whether a skill exists, for a session that logged its catalog before tracking began. */
  isOfferedSkill?(session: SessionInfo, name: string): boolean
  /** Receives work that can be done ahead of later events, in short steps. The steps need not be run. */
  addPreparation?(steps: Iterator<void>): void
  /** If defined, it receives a listener's error and the other listeners still run. Otherwise the error is thrown. */
  onError?(error: unknown): void
}

export interface SessionPipeline {
  /** The sessions by id. A closed session remains, and receives its subagents' requests, until it is deleted. */
  readonly sessions: Map<string, TrackedSession>
  /** `state` is the state of the session's previous tracker, if any. */
  openSession(info: SessionInfo, state?: TrackerState): TrackedSession
}

interface PipelineContext extends PipelineOptions {
  subscribers: readonly SessionSubscriber[]
  settings: PipelineSettings
  history: TurnHistoryStore
  analyzeCommand: CommandAnalyzer
  sessions: ReadonlyMap<string, TrackedSession>
}

/** `subscribers` are called in order, so list the audit before those that read its activities. */
export function createSessionPipeline(
  subscribers: readonly SessionSubscriber[],
  settings: PipelineSettings,
  { history = createUnboundedHistory(), ...options }: PipelineOptions = {},
): SessionPipeline {
  const sessions = new Map<string, TrackedSession>()
  const analyzeCommand = createCommandAnalyzer(settings.audit.checks)
  const context = { ...options, subscribers, settings, history, analyzeCommand, sessions }
  return {
    sessions,
    openSession(info, state) {
      const session = new TrackedSession(info, context, state)
      sessions.set(info.id, session)
      return session
    },
  }
}

export class TrackedSession {
  readonly info: SessionInfo
  readonly project: string | undefined
  /** Undefined for a live session, and for a stored session that has none. */
  readonly annotations: SessionAnnotations | undefined
  readonly tracker: SessionTracker
  readonly linker: SubagentLinker
  /** The pipeline's own stages, which complete each activity, followed by one listener for each subscriber. */
  readonly listeners: SessionListener[]
  /** The latest timestamp of the session's own events. */
  lastEventAt: number | undefined
  readonly #context: PipelineContext

  constructor(info: SessionInfo, context: PipelineContext, state?: TrackerState) {
    const { audit, price, getRouteSettings } = context.settings
    const { shellTools } = audit
    this.#context = context
    this.info = info
    this.project = context.getProject?.(info.cwd)
    this.annotations = context.getAnnotations?.(info)
    this.tracker = new SessionTracker((activity) => this.#onTrackerActivity(activity), {
      price: (request, usage) => {
        const routeSettings = getRouteSettings?.(info, request)
        return price(routeSettings ? { ...request, routeSettings } : request, usage)
      },
      shellTools,
      state,
      isOfferedSkill: (name) => context.isOfferedSkill?.(info, name) === true,
    })
    this.linker = new SubagentLinker(info, context.history)
    this.listeners = [
      this.linker,
      createShellCommandStage(info, shellTools, context.analyzeCommand, context.addPreparation),
    ]
    for (const subscribe of context.subscribers) {
      const nextIndex = this.listeners.length + 1
      this.listeners.push(subscribe(this, (activity) => this.#dispatchActivity(activity, nextIndex)))
    }
  }

  /** dsh's name for this subagent, such as `agent-1`. The model may have chosen it, so it is not a metric label. */
  get agentName(): string | undefined {
    return this.linker.agentName
  }

  /** Applies `events` that predate tracking, such as an inherited skill catalog. They do not count as the session's. */
  restoreEvents(events: readonly KnownEvent[]): void {
    for (const event of events) this.tracker.pushEvent(event)
  }

  pushEvent(event: KnownEvent): void {
    this.lastEventAt = Math.max(this.lastEventAt ?? 0, event.time)
    this.tracker.pushEvent(event)
    this.#notifyListeners((listener) => listener.onEvent?.(event))
  }

  /** Ends all open operations as `unobserved` at `time`, which defaults to the time of the last activity. */
  close(time?: number): void {
    this.#notifyListeners((listener) => listener.onClosing?.())
    this.tracker.close(time)
    this.#notifyListeners((listener) => listener.onClosed?.())
  }

  #priceSearch(call: EndedToolCall): void {
    const { search, end } = call
    if (!search) return
    const { priceSearch, getRouteSettings } = this.#context.settings
    const settings = getRouteSettings?.(this.info, { route: WEB_SEARCH_ROUTE, end })
    call.search = isSearchBilled(search, this.info.format)
      ? priceBilledSearch(search, end, settings, priceSearch)
      : undefined
  }

  #onTrackerActivity(activity: Activity): void {
    if (activity.type === 'tool-ended') this.#priceSearch(activity.call)
    this.#dispatchActivity(activity)
    if (activity.type === 'model-call-ended')
      this.#dispatchToAncestors((turn) => ({ type: 'subagent-spent', turn, call: activity.call }))
    const search = activity.type === 'tool-ended' && activity.call.search
    if (search) this.#dispatchToAncestors((turn) => ({ type: 'subagent-searched', turn, search }))
  }

  #dispatchToAncestors(createActivity: (turn: number) => Activity): void {
    for (const { session, turn } of this.linker.listAncestorTurns()) {
      const ancestor = this.#context.sessions.get(session.id)
      if (ancestor) ancestor.#dispatchActivity(createActivity(turn))
    }
  }

  #dispatchActivity(activity: Activity, startIndex?: number): void {
    this.#notifyListeners((listener) => listener.onActivity?.(activity), startIndex)
  }

  #notifyListeners(notify: (listener: SessionListener) => void, startIndex = 0): void {
    for (let index = startIndex; index < this.listeners.length; index++) {
      try {
        notify(this.listeners[index] as SessionListener)
      } catch (error) {
        if (!this.#context.onError) throw error
        this.#context.onError(error)
      }
    }
  }
}
