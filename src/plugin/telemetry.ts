// The telemetry of one plugin instance, from start to final export. Loaded only if there is a scrape route or an OTLP
// endpoint.

import { randomUUID } from 'node:crypto'
import type { MetricData } from '@opentelemetry/sdk-metrics'
import { createAuditSubscriber } from '../audit/auditor.ts'
import type { FeedEntry } from '../dsh/event-feed.ts'
import { getDshVersion } from '../dsh/host-services.ts'
import { resolveDshHome } from '../dsh/store/home.ts'
import type { OtlpPipeline } from '../export/otlp/pipeline.ts'
import { saveTotals, wasHomeScraped } from '../export/prometheus/saved-totals.ts'
import { type HealthMonitor, type HealthReading, startHealthMonitor } from '../health/health.ts'
import type { RouteDataSource } from '../http/routes.ts'
import type { EventQueue } from '../live/event-queue.ts'
import { LatestFailures } from '../live/failures.ts'
import type { OfferedSkills } from '../live/offered-skills.ts'
import { LiveSessions } from '../live/sessions.ts'
import { LiveState, type LiveView } from '../live/state.ts'
import { PRICE_LIST_DATES } from '../pricing/types.ts'
import { createSessionPipeline } from '../session/pipeline.ts'
import { exporter, models, skills } from '../signals/metrics/catalog.ts'
import type { GaugePoint } from '../signals/metrics/definition.ts'
import { GaugeDataBuilder } from '../signals/metrics/gauge-data.ts'
import { buildHostGauges } from '../signals/metrics/host-gauges.ts'
import { buildFailureGauges, buildLiveGauges } from '../signals/metrics/live-gauges.ts'
import { MetricStore } from '../signals/metrics/store.ts'
import { createMetricsSubscriber } from '../signals/metrics/subscriber.ts'
import { addZeroSeries } from '../signals/metrics/zero-series.ts'
import { VERSION } from '../util/version.ts'
import type { Annotator } from './annotator.ts'
import { FeedDiagnostics } from './feed-diagnostics.ts'
import type { PluginInstance } from './instance.ts'
import { startOtlpExport } from './otlp-export.ts'
import { createWarningHandler } from './warn.ts'

export class Telemetry implements RouteDataSource {
  readonly identity: Record<string, string>
  readonly sessions: LiveSessions
  readonly #instance: PluginInstance
  readonly #isJob: boolean
  readonly #versions = [VERSION, getDshVersion(), process.versions.node]
  readonly #queue: EventQueue<FeedEntry>
  readonly #annotator: Annotator
  readonly #store: MetricStore
  readonly #gaugeData: GaugeDataBuilder
  readonly #otlpPipeline: OtlpPipeline | undefined
  readonly #state: LiveState
  readonly #failures: LatestFailures
  readonly #diagnostics: FeedDiagnostics
  #healthMonitor: HealthMonitor | undefined
  #stopped = false

  /** Components are created in dependency order. */
  constructor(
    instance: PluginInstance,
    queue: EventQueue<FeedEntry>,
    offeredSkills: OfferedSkills,
    annotator: Annotator,
  ) {
    const { ctx, config, otlp, headless, startedAt, processState } = instance
    const role = config.role ?? (headless ? 'job' : 'workstation')
    const instanceId = randomUUID()
    this.#instance = instance
    this.#queue = queue
    this.#annotator = annotator
    this.#isJob = role === 'job'
    this.identity = { host: config.host, role, 'service.instance.id': instanceId, ...config.labels }

    const store = new MetricStore({ identity: this.identity, keepZeros: !this.#isJob })
    const { instruments } = store
    this.#store = store
    this.#gaugeData = new GaugeDataBuilder(instruments.labelLimiter)
    addZeroSeries(instruments, otlp !== undefined)
    const { push, tracer, subscribers: otlpSubscribers } = startOtlpExport(instance, instanceId, instruments, annotator)
    this.#otlpPipeline = push
    this.#state = new LiveState(ctx, config, {
      offeredSkills,
      getEmitTime: () => this.sessions.emitTime,
      onSamplerFailure: this.onSamplerFailure,
    })
    this.#failures = new LatestFailures((session, onAccepted) => {
      const span = tracer?.getSessionTrace(session).currentSpan
      if (span) push?.flushSpan(span, () => onAccepted(span.traceId))
    })
    this.#diagnostics = new FeedDiagnostics(store, this.#state.skills)
    const subscribers = [
      createAuditSubscriber(config.audit),
      ...otlpSubscribers,
      createMetricsSubscriber({ instruments, startedAt }, tracer),
      this.#state.subscriber,
      this.#failures.subscriber,
    ]
    const pipeline = createSessionPipeline(
      subscribers,
      { ...config, getRouteSettings: annotator.getRouteSettings },
      {
        history: processState.turnHistory,
        getProject: config.getProject,
        isOfferedSkill: (session, name) => offeredSkills.has(session, name),
        addPreparation: (steps) => queue.addPreparation(steps),
        onError: (error) => this.#diagnostics.onError(error),
      },
    )
    this.sessions = new LiveSessions(pipeline, processState.trackerStates, this.#diagnostics)
    push?.startMetrics({
      collect: () => this.#collectOtlpMetrics([]),
      ...(!this.#isJob && {
        collectWithHostGauges: async () => this.#collectOtlpMetrics(await this.#readHostGauges()),
      }),
      getEventCount: () => this.#diagnostics.events,
    })

    if (otlp?.metrics && !this.#isJob) this.ensureHealthMonitor()
  }

  /** Starts the host samplers on first use, so that their timers run only if the readings are consumed. */
  ensureHealthMonitor(): HealthMonitor {
    this.#healthMonitor ??= startHealthMonitor(
      this.#instance.ctx,
      resolveDshHome(this.#instance.env),
      this.onSamplerFailure,
    )
    if (this.#stopped) this.#healthMonitor.stop()
    return this.#healthMonitor
  }

  readHealth(): Promise<HealthReading> {
    return this.ensureHealthMonitor().read()
  }

  /** Drains the queue, so that the view and the counters that are collected with it include every emitted event. */
  getView(): LiveView {
    this.#queue.drain()
    return this.#state.getView(this.sessions, Date.now())
  }

  getDiagnostics(): object {
    const { events, skippedEvents, skippedTypes } = this.#diagnostics
    return { sessionEvents: events, ...this.#state.skills.counts, skippedEvents, skippedTypes: [...skippedTypes] }
  }

  async collectLiveMetrics(): Promise<MetricData[]> {
    const points = this.#collectGauges(await this.#readHostGauges())
    return this.#gaugeData.build(
      points.filter(([metric]) => metric !== skills.offered && metric !== skills.lastUsed),
      Date.now(),
    )
  }

  onScraped(): void {
    this.#annotator.onScraped()
  }

  async collectMetrics(): Promise<MetricData[]> {
    const gauges = this.#gaugeData.build(this.#collectGauges(await this.#readHostGauges()), Date.now())
    return [...gauges, ...this.#store.collect()]
  }

  /** Synchronously processes the queued events, ends all open operations and stops recording. */
  close(isConfigReload: boolean): void {
    this.#queue.drain()
    this.#stopped = true
    this.#healthMonitor?.stop()
    this.sessions.closeAll(isConfigReload)
  }

  /**
   * Keeps the final totals for scrapes after `close()`, with the lifecycle gauges that queries use to date an instance.
   */
  retainFinalMetrics(): void {
    const totals = this.#store.collect()
    // An unlogged request can be an instance's only work.
    if (this.#diagnostics.events === 0 && !totals.some(({ descriptor }) => descriptor.name === models.duration.name))
      return
    const points = [...this.#getLifecycleGauges(), ...buildFailureGauges(this.#failures.listAll())]
    const gauges = this.#gaugeData.build(points, Date.now())
    const onExported = this.#annotator.onScraped.bind(this.#annotator)
    this.#instance.processState.stoppedInstances.add([...gauges, ...totals], onExported)
    if (this.#hasScraper) onExported()
  }

  /** A process can exit before its first scrape. Unless it pushes its metrics, it then relies on its home's scraper. */
  get #hasScraper(): boolean {
    const { config, otlp, processState } = this.#instance
    if (processState.stoppedInstances.wasScraped || config.listen) return true
    return !otlp?.metrics && wasHomeScraped(resolveDshHome(process.env))
  }

  /** Saves the retained totals for a later dsh, if this one has a scraper. */
  saveFinalMetrics(): void {
    if (!this.#hasScraper) return
    const { processState } = this.#instance
    try {
      for (const { totals, onExported } of processState.stoppedInstances.takeOwnInstances()) {
        saveTotals(resolveDshHome(process.env), totals)
        onExported?.()
      }
    } catch (error) {
      createWarningHandler('cannot save the totals for the next scrape')(error)
    }
  }

  async shutdownExport(exitSignal: AbortSignal): Promise<void> {
    await this.#otlpPipeline?.shutdown(exitSignal)
  }

  /** Synchronously saves the unsent data after `close()`. The process must end immediately afterwards. */
  saveAtExit(): void {
    this.#otlpPipeline?.saveAtExit()
  }

  /** Backends bill per series, so a job omits host gauges and gauges with a value of 0. */
  #collectOtlpMetrics(hostGauges: GaugePoint[]): MetricData[] {
    const points = this.#collectGauges(hostGauges)
    const exportedPoints = points.filter(
      ([metric, value]) => value !== 0 || !this.#isJob || metric === exporter.running,
    )
    return [...this.#gaugeData.build(exportedPoints, Date.now()), ...this.#store.collect()]
  }

  async #readHostGauges(): Promise<GaugePoint[]> {
    return buildHostGauges(await this.readHealth(), this.#instance.config)
  }

  #collectGauges(hostGauges: GaugePoint[]): GaugePoint[] {
    const { config } = this.#instance
    const view = this.getView()
    return [
      ...hostGauges,
      ...buildLiveGauges(this.#stopped ? { ...view, agents: [] } : view),
      ...buildFailureGauges(this.#failures.listAll()),
      ...Array.from(this.#diagnostics.unknownTypes, (type): GaugePoint => [exporter.unknownEventType, 1, [type]]),
      ...(this.#otlpPipeline?.collectGauges() ?? []),
      ...Object.entries(PRICE_LIST_DATES).map(
        ([list, day]): GaugePoint => [models.priceListDate, Date.parse(day) / 1000, [list]],
      ),
      [exporter.buildInfo, 1, this.#versions],
      ...this.#getLifecycleGauges(),
      [exporter.configErrors, config.errorCount],
    ]
  }

  #getLifecycleGauges(): GaugePoint[] {
    return [
      [exporter.startTime, this.#instance.startedAt / 1000],
      [exporter.heartbeat, Date.now() / 1000],
      [exporter.running, Number(!this.#stopped)],
    ]
  }

  readonly onSamplerFailure = (sampler: string) => this.#store.instruments.add(exporter.samplerFailures, 1, [sampler])
}
