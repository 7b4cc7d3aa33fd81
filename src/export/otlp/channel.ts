// The export chain of one signal in a running instance: queue, retry loop and exporter, and the same for the outbox
// files that other instances left.
import { getErrorMessage } from '../../util/type-guards.ts'
import { CollectorClock } from './collector-clock.ts'
import type { Destination } from './destination.ts'
import type { ExportDiagnostics } from './diagnostics.ts'
import { OtlpExporter } from './exporter.ts'
import { OutboxForwarder } from './outbox/forwarder.ts'
import type { OutboxWriter } from './outbox/outbox-writer.ts'
import type { LiveQueue, QueueListener } from './queue.ts'
import { QueueConsumer } from './queue-consumer.ts'
import { type ProcessLifetime, RequestGate } from './request-gate.ts'
import type { ResourceInfo } from './resource.ts'

export interface ChannelOptions extends ProcessLifetime {
  resourceInfo: ResourceInfo
  diagnostics: ExportDiagnostics
  outboxWriter: OutboxWriter | undefined
}

export class ExportChannel<Queue extends LiveQueue<unknown, unknown> = LiveQueue<unknown, unknown>> {
  readonly destination: Destination
  readonly queue: Queue
  readonly consumer = new QueueConsumer(() => this.#sendNext())
  readonly forwarder: OutboxForwarder | undefined
  /** Called with the items of the queue that the collector has certainly accepted. */
  onAccepted: ((items: unknown[]) => void) | undefined
  readonly #options: ChannelOptions
  readonly #exporter: OtlpExporter
  readonly #clock = new CollectorClock()
  readonly #gate: RequestGate
  #inFlightCount = 0
  #hasTimedOut = false

  constructor(destination: Destination, createQueue: (listener: QueueListener) => Queue, options: ChannelOptions) {
    const { diagnostics, outboxWriter } = options
    const { signal } = destination
    this.destination = destination
    this.#options = options
    this.#gate = new RequestGate(options)
    this.#exporter = this.#createExporter()
    this.queue = createQueue({
      onDue: () => this.consumer.schedule(),
      onHalfFull: () => void outboxWriter?.save(),
      onOverflow() {
        diagnostics.recordDrop({ signal, reason: 'queue_full', count: 1 })
        diagnostics.recordLiveLoss(signal)
      },
      onCollectError: (error) =>
        diagnostics.warnOnce(`cannot collect the ${signal}: ${getErrorMessage(error)}`, 'collect'),
    })
    this.forwarder =
      outboxWriter &&
      new OutboxForwarder(destination, this.#createExporter(), {
        outbox: outboxWriter.outbox,
        diagnostics,
        canStartRequest: (name) => this.#gate.canStartRequest(name),
      })
    outboxWriter?.register(this)
    // Measuring now keeps the round trip out of a short job's exit.
    setImmediate(() => this.#exporter.measureClockOffset(options.resourceInfo))
  }

  /** Whether the collector may already have stored some of the queue's data. */
  get isUnacknowledged(): boolean {
    return this.#hasTimedOut || this.#inFlightCount > 0
  }

  /** Exports the remaining data, which shows how fast the collector is, and then the outbox. */
  async shutdown(): Promise<void> {
    this.#gate.startShutdown()
    this.queue.close()
    await this.consumer.shutdown(this.#options.shutdownTimeoutMs)
    await this.forwarder?.consumer.shutdown(this.#gate.remainingStartMs)
  }

  /** Aborts the in-flight requests. */
  close(): void {
    this.#exporter.close()
    this.forwarder?.close()
  }

  #createExporter(): OtlpExporter {
    const { resourceInfo, diagnostics } = this.#options
    return new OtlpExporter(
      this.destination,
      resourceInfo.version,
      (failure, durationMs) => {
        diagnostics.recordRequest(this.destination, failure)
        if (!failure || failure.kind === 'timeout') this.#gate.recordResponseTime(durationMs)
      },
      this.#clock,
    )
  }

  async #sendNext() {
    const { resourceInfo, diagnostics, outboxWriter } = this.#options
    const result = await this.queue.sendNext((items) => {
      this.#inFlightCount++
      return this.#exporter.send(resourceInfo, items).finally(() => this.#inFlightCount--)
    })
    if (!result) return undefined
    this.#hasTimedOut = result.failure?.kind === 'timeout' || (this.#hasTimedOut && !!this.queue.describeUnsent())
    if (result.rejected === 0) this.onAccepted?.(result.accepted)
    if (diagnostics.recordRefusedItems(this.destination, result)) diagnostics.recordLiveLoss(this.destination.signal)
    outboxWriter?.onAttempt(this)
    return result
  }
}
