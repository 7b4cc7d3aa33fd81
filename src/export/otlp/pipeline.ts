// Exports a running instance's signals. Callers never block on the collector or receive its errors.
import { addAbortListener } from 'node:events'
import type { LogSink } from '../../signals/logs/sink.ts'
import type { GaugePoint } from '../../signals/metrics/definition.ts'
import type { FinishedSpan, SpanSink } from '../../signals/traces/sink.ts'
import type { BatchQueue } from './batch-queue.ts'
import { type ChannelOptions, ExportChannel } from './channel.ts'
import type { Destination } from './destination.ts'
import { type DiagnosticsListener, ExportDiagnostics } from './diagnostics.ts'
import type { MetricQueue, MetricSource } from './metric-queue.ts'
import { OutboxWriter } from './outbox/outbox-writer.ts'
import type { LiveQueue, QueueListener } from './queue.ts'
import { createResourceInfo, type InstanceIdentity } from './resource.ts'
import { createSampler } from './sampler.ts'
import type { OtlpSettings } from './settings.ts'
import { LOGS_SIGNAL } from './signals/logs.ts'
import { METRICS_SIGNAL } from './signals/metrics.ts'
import { TRACES_SIGNAL } from './signals/traces.ts'

/**
 * If the final export takes longer than this, unsent data is saved to the outbox in case the user kills the process.
 */
const SHUTDOWN_SAVE_DELAY_MS = 200

export class OtlpPipeline {
  readonly spans: SpanSink | undefined
  readonly logs: LogSink | undefined
  readonly isSampled: (span: FinishedSpan) => boolean
  /** Called with the spans that the collector has accepted, except those that were sent from the outbox. */
  onSpansAccepted: ((spans: FinishedSpan[]) => void) | undefined
  readonly #options: ChannelOptions
  readonly #channels: ExportChannel[] = []
  readonly #metricChannel: ExportChannel<MetricQueue> | undefined
  readonly #spanQueue: BatchQueue<FinishedSpan> | undefined
  readonly #acceptanceCallbacks = new WeakMap<FinishedSpan, () => void>()
  /** Whether an acceptance callback has run since the shutdown began, and so after the final metrics were collected. */
  #areFinalGaugesStale = false
  #shutdownPromise: Promise<void> | undefined

  constructor(settings: OtlpSettings, identity: InstanceIdentity, listener: DiagnosticsListener, isJob = false) {
    const { traces, metrics, logs, outboxHome, shutdownTimeoutMs } = settings
    const resourceInfo = createResourceInfo(settings, identity)
    const diagnostics = new ExportDiagnostics(listener)
    const outboxWriter = outboxHome ? new OutboxWriter(outboxHome, resourceInfo, diagnostics) : undefined
    this.#options = { resourceInfo, diagnostics, outboxWriter, isJob, shutdownTimeoutMs }
    this.isSampled = createSampler(traces)
    if (traces) {
      const channel = this.#openChannel(traces, TRACES_SIGNAL.createQueue)
      channel.onAccepted = (spans) => this.#onAccepted(spans as FinishedSpan[])
      this.#spanQueue = channel.queue
      this.spans = { add: (span) => (this.isSampled(span) ? channel.queue.add(span) : undefined) }
    }
    this.#metricChannel = metrics && this.#openChannel(metrics, METRICS_SIGNAL.createQueue)
    this.logs = logs && this.#openChannel(logs, LOGS_SIGNAL.createQueue).queue
  }

  startMetrics(source: MetricSource): void {
    this.#metricChannel?.queue.start(source)
  }

  /**
   * Exports the queued `span` without the batch delay. `onAccepted` may change a gauge: the final metrics include that
   * change if the shutdown timeout allows.
   */
  flushSpan(span: FinishedSpan, onAccepted: () => void): void {
    if (!this.isSampled(span)) return
    this.#acceptanceCallbacks.set(span, onAccepted)
    this.#spanQueue?.flush()
  }

  collectGauges(): GaugePoint[] {
    return this.#options.outboxWriter?.collectGauges() ?? []
  }

  /**
   * Exports the remaining data. Never rejects, and leaves no open socket or timer. No request starts after the shutdown
   * timeout. One that is in flight may already be stored, so it is aborted only that long after `exitSignal` aborts.
   */
  shutdown(exitSignal = AbortSignal.abort()): Promise<void> {
    this.#shutdownPromise ??= this.#stop(exitSignal)
    return this.#shutdownPromise
  }

  /** Synchronously saves the remaining data to the outbox. The process must end immediately afterwards. */
  saveAtExit(): void {
    for (const { queue } of this.#channels) queue.close()
    this.#options.outboxWriter?.saveAndReleaseSync()
  }

  #openChannel<Settings extends Destination, Queue extends LiveQueue<unknown, unknown>>(
    settings: Settings,
    createQueue: (settings: NoInfer<Settings>, listener: QueueListener) => Queue,
  ): ExportChannel<Queue> {
    const channel = new ExportChannel(settings, (listener) => createQueue(settings, listener), this.#options)
    this.#channels.push(channel)
    return channel
  }

  #onAccepted(spans: FinishedSpan[]): void {
    this.onSpansAccepted?.(spans)
    for (const span of spans) {
      const callback = this.#acceptanceCallbacks.get(span)
      callback?.()
      if (callback && this.#shutdownPromise) this.#areFinalGaugesStale = true
    }
  }

  async #stop(exitSignal: AbortSignal): Promise<void> {
    const { outboxWriter, shutdownTimeoutMs } = this.#options
    const deadline = performance.now() + shutdownTimeoutMs
    const closeChannels = () => {
      for (const channel of this.#channels) channel.close()
    }
    outboxWriter?.stopPolling()
    const timers = [setTimeout(() => outboxWriter?.save(), SHUTDOWN_SAVE_DELAY_MS)]
    using _ = addAbortListener(exitSignal, () => timers.push(setTimeout(closeChannels, shutdownTimeoutMs)))
    await Promise.all(this.#channels.map((channel) => channel.shutdown()))
    if (this.#areFinalGaugesStale) {
      this.#metricChannel?.queue.repeatFinalExport()
      await this.#metricChannel?.consumer.shutdown(deadline - performance.now())
    }
    timers.forEach(clearTimeout)
    closeChannels()
    this.#reportUnsent(await outboxWriter?.saveAndRelease())
  }

  /** Logs a warning about unsent data. No more metrics are exported, so this is the only report of the loss. */
  #reportUnsent(isSaved = false): void {
    const description = this.#channels.flatMap(({ queue }) => queue.describeUnsent() ?? []).join(' and ')
    if (!description) return
    for (const { queue, destination } of isSaved ? [] : this.#channels)
      if (queue.describeUnsent()) this.#options.diagnostics.recordLiveLoss(destination.signal)
    const recoveryHint = isSaved ? '; the next dsh, or `dsh-exporter flush`, will send that from the outbox' : ''
    this.#options.diagnostics.warnOnce(`stopped with ${description} not delivered${recoveryHint}`)
  }
}
