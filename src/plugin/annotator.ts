// Collects the facts that session logs lack, in every profile. Its listeners perform no I/O: they queue entries for
// the recorder.

import { createRequire } from 'node:module'
import type { RecordOfType } from '../annotations/records.ts'
import { findRouteSettings } from '../annotations/session-annotations.ts'
import { getSessionlessInfo } from '../annotations/sessionless-id.ts'
import { getRequestState, getSessionInfo, type RequestState, toRequestEvents } from '../dsh/agent-services.ts'
import { affectsUsage, type FeedEntry, parseLifecycleEvent } from '../dsh/event-feed.ts'
import type { KnownEvent, SessionInfo } from '../dsh/events.ts'
import { openRequestFeed } from '../dsh/request-feed.ts'
import { readProviderSettings, usesSubscription } from '../dsh/route-settings.ts'
import { WEB_SEARCH_ROUTE } from '../dsh/vendors.ts'
import type { BatchSignalName } from '../export/otlp/options.ts'
import { EventQueue } from '../live/event-queue.ts'
import { MAX_SESSIONS } from '../live/limits.ts'
import type { UnloggedRequestReport } from '../live/unlogged-requests.ts'
import type { PricedRequest } from '../pricing/index.ts'
import { setLruEntry } from '../util/lru.ts'
import { getOrCreate } from '../util/maps.ts'
import type { AnnotationRecorder, RecorderEntry } from './annotation-recorder.ts'
import type { PluginInstance } from './instance.ts'
import type { UsageSource } from './usage-recorder.ts'
import { createWarningHandler } from './warn.ts'

const loadRecorderClass = (): typeof AnnotationRecorder =>
  createRequire(import.meta.filename)('./annotation-recorder.ts').AnnotationRecorder

const MAX_ROUTE_RECORDS = 100
/** The events of a turn are recorded in batches, so that a fast step costs no write of its own. */
const USAGE_BATCH_DELAY_MS = 2000
const MAX_USAGE_BATCH_LENGTH = 500

interface AnnotatedSession extends UsageSource {
  directory: string | undefined
  hasPeriod: boolean
  routes: RecordOfType<'route'>[]
}

/** No method throws. */
export class Annotator {
  readonly #instance: PluginInstance
  readonly #onRequest: (entry: FeedEntry) => void
  readonly #queue = new EventQueue<RecorderEntry>((entry) => this.#tryRun(() => this.#getRecorder().onEntry(entry)))
  /** A disposed session remains, because its requests can end later. */
  readonly #sessions = new Map<string, AnnotatedSession>()
  readonly #sessionsByObject = new WeakMap<object, AnnotatedSession>()
  readonly #usageBatches = new Map<AnnotatedSession, unknown[]>()
  #usageTimer: NodeJS.Timeout | undefined
  #recorder: AnnotationRecorder | undefined
  #hasWarned = false
  #isClosed = false

  /** `onRequest` receives each unlogged request, in order with the entries that are passed to `onEntry`. */
  constructor(instance: PluginInstance, onRequest: (entry: FeedEntry) => void) {
    this.#instance = instance
    this.#onRequest = onRequest
  }

  observeRequests(): void {
    const { ctx, config, processState } = this.#instance
    processState.unloggedRequests.setListener((report) => this.#tryRun(() => this.#onUnloggedRequest(report)))
    if (config.observeRequests) openRequestFeed(ctx, (request) => processState.unloggedRequests.startRequest(request))
  }

  onEntry(entry: FeedEntry): void {
    if (entry.kind === 'event') this.#tryRun(() => this.#onEvent(entry.session, entry.event))
    else if (entry.kind === 'disposed') this.#tryRun(() => this.#onDisposed(entry.session, entry.emittedAt))
  }

  readonly getRouteSettings = ({ id }: SessionInfo, request: PricedRequest) =>
    findRouteSettings(this.#sessions.get(id)?.routes, request)

  /** Returns the session's current working directory. */
  getDirectory({ id, cwd }: SessionInfo): string | undefined {
    return this.#sessions.get(id)?.directory ?? cwd
  }

  /** Synchronously writes the annotations of every event so far, for a report that is about to read them. */
  flushSync(): void {
    this.#queueUsageBatches()
    this.#queue.drain()
    this.#recorder?.flushSync()
  }

  onScraped(): void {
    this.#queue.drain()
    this.#recorder?.onScraped()
    if (this.#isClosed) this.#recorder?.flushSync()
  }

  onItemsLost(signal: BatchSignalName): void {
    this.#queue.drain()
    this.#recorder?.onItemsLost(signal)
    if (this.#isClosed) this.#recorder?.flushSync()
  }

  /** Writes everything synchronously. With `isConfigReload`, requests in flight are left to the next instance. */
  close(isConfigReload: boolean): void {
    if (this.#isClosed) return
    const { unloggedRequests } = this.#instance.processState
    if (!isConfigReload) unloggedRequests.endAllRequests()
    unloggedRequests.setListener(undefined)
    this.#isClosed = true
    this.#queueUsageBatches()
    this.#queue.drain()
    this.#recorder?.closeAllPeriods(Date.now())
    this.#recorder?.flushSync()
  }

  #onEvent(rawSession: object, rawEvent: unknown): void {
    const session = this.#sessionsByObject.get(rawSession) ?? this.#addSession(rawSession)
    if (!session) return
    const { unloggedRequests } = this.#instance.processState
    const { id } = session.info
    const event = parseLifecycleEvent(rawEvent)
    if (affectsUsage(rawEvent)) this.#addUsageEvent(session, rawEvent, event?.kind === 'turn-end')
    // Opening or renaming a session also logs events. Those create no file.
    if (!event && (session.hasPeriod || !unloggedRequests.openTurns.has(id))) return
    const time = event?.time ?? Date.now()
    this.#touchSession(session)
    if (event?.kind === 'moved') session.directory = event.directory
    const isTurnStart = event?.kind === 'turn-start'
    if (!session.hasPeriod || isTurnStart) {
      const requestEvents = toRequestEvents(getRequestState(rawSession), time)
      for (const provider of [WEB_SEARCH_ROUTE.provider, getProvider(requestEvents[0])])
        this.#recordRoute(session, provider, time)
    }
    if (!session.hasPeriod || isTurnStart || event?.kind === 'turn-end' || event?.kind === 'compaction-end')
      this.#extendPeriod(session, time, isTurnStart)
    this.#recordRoute(session, getProvider(event), time)
    if (event) unloggedRequests.onEvent(id, event)
  }

  #addUsageEvent(session: AnnotatedSession, rawEvent: unknown, isTurnEnd: boolean): void {
    const length = getOrCreate(this.#usageBatches, session, () => []).push(rawEvent)
    if (isTurnEnd || length >= MAX_USAGE_BATCH_LENGTH) this.#queueUsageBatches()
    else this.#usageTimer ??= setTimeout(() => this.#queueUsageBatches(), USAGE_BATCH_DELAY_MS).unref()
  }

  #queueUsageBatches(): void {
    clearTimeout(this.#usageTimer)
    this.#usageTimer = undefined
    for (const [source, rawEvents] of this.#usageBatches)
      this.#queue.push({ kind: 'events', sessionId: source.info.id, time: Date.now(), source, rawEvents })
    this.#usageBatches.clear()
  }

  #addSession(rawSession: object): AnnotatedSession | undefined {
    const info = getSessionInfo(rawSession)
    const skillState = getOrCreate(this.#instance.processState.usageSkillStates, rawSession, () => ({}))
    const session = info && this.#createSession(info, getRequestState(rawSession), skillState)
    if (session) this.#sessionsByObject.set(rawSession, session)
    return session
  }

  /** A reopened session keeps its route records, because its earlier events may still be queued. */
  #createSession(info: SessionInfo, requestState: RequestState = {}, skillState = {}): AnnotatedSession {
    const previous = this.#sessions.get(info.id)
    const routes = previous && previous.info.createdAt === info.createdAt ? previous.routes : []
    const session = {
      info,
      root: this.#findRoot(info),
      requestState,
      skillState,
      directory: info.cwd,
      hasPeriod: false,
      routes,
    }
    this.#touchSession(session)
    return session
  }

  #findRoot({ subagent, parentId }: SessionInfo): UsageSource['root'] {
    if (!subagent || parentId === undefined) return undefined
    const parent = this.#instance.processState.knownSessions.get(parentId)
    return this.#sessions.get(parentId)?.root ?? parent ?? { id: parentId }
  }

  #touchSession(session: AnnotatedSession): void {
    const { info } = session
    setLruEntry(this.#sessions, info.id, session, MAX_SESSIONS)
    setLruEntry(this.#instance.processState.knownSessions, info.id, info, MAX_SESSIONS)
  }

  #onDisposed(rawSession: object, time: number): void {
    const session = this.#sessionsByObject.get(rawSession)
    if (!session) return
    this.#instance.processState.unloggedRequests.onSessionDisposed(session.info.id)
    if (session.hasPeriod) this.#queue.push({ kind: 'closed', sessionId: session.info.id, time })
    session.hasPeriod = false
  }

  #onUnloggedRequest({ sessionId = '', request, time }: UnloggedRequestReport): void {
    const info = this.#instance.processState.knownSessions.get(sessionId) ?? getSessionlessInfo(request.end)
    const session = this.#sessions.get(info.id) ?? this.#createSession(info)
    this.#recordRoute(session, request.route.provider, request.end)
    if (!session.hasPeriod) this.#extendPeriod(session, request.start, false)
    this.#queue.push({ kind: 'record', sessionId: info.id, time, record: { type: 'request', time, request } })
    this.#extendPeriod(session, time, false)
    this.#onRequest({ kind: 'request', session: info, request, emittedAt: time })
  }

  #extendPeriod(session: AnnotatedSession, time: number, isTurnStart: boolean): void {
    session.hasPeriod = true
    this.#queue.push({ kind: 'active', sessionId: session.info.id, time, directory: session.directory, isTurnStart })
  }

  #recordRoute(session: AnnotatedSession, provider: string | undefined, time: number): void {
    const { ctx, config } = this.#instance
    const settings = provider && this.#tryRun(() => readProviderSettings(ctx, provider))
    if (!settings) return
    const { customHost, cacheRetention, searchProvider } = settings
    const hasCustomEndpoint = customHost !== undefined && !config.vendorProxies.includes(customHost)
    const record = { type: 'route', time, provider, hasCustomEndpoint, cacheRetention, searchProvider } as const
    if (!settings.allowsSubscription) {
      this.#addRouteRecord(session, record)
      return
    }
    // dsh's own credential store responds in a microtask, and therefore before any request can end.
    void usesSubscription(ctx, provider, settings.keyVariable)
      .catch(() => false)
      .then((isSubscription) => {
        this.#tryRun(() => this.#addRouteRecord(session, isSubscription ? { ...record, isSubscription } : record))
        if (this.#isClosed) this.flushSync()
      })
  }

  /** Adds `record` only if it differs from the last record of its provider. */
  #addRouteRecord({ info, routes }: AnnotatedSession, record: RecordOfType<'route'>): void {
    const { provider, time } = record
    const previous = routes.findLast((other) => other.provider === provider)
    if (JSON.stringify({ ...previous, time }) === JSON.stringify(record)) return
    if (routes.push(record) > MAX_ROUTE_RECORDS) routes.shift()
    this.#queue.push({ kind: 'record', sessionId: info.id, time, record })
  }

  #getRecorder(): AnnotationRecorder {
    this.#recorder ??= new (loadRecorderClass())(this.#instance)
    return this.#recorder
  }

  #tryRun<Result>(action: () => Result): Result | undefined {
    try {
      return action()
    } catch (error) {
      if (!this.#hasWarned) createWarningHandler('cannot annotate a session')(error)
      this.#hasWarned = true
      return undefined
    }
  }
}

const getProvider = (event: KnownEvent | undefined) => (event && 'route' in event ? event.route.provider : undefined)
