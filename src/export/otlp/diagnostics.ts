// Export diagnostics: counts every request and all dropped data, and warns once for each kind of failure.

import { push as metrics } from '../../signals/metrics/catalog/push.ts'
import type { LabelValues, Metric } from '../../signals/metrics/definition.ts'
import { createWarnOnce } from '../../util/once.ts'
import type { Destination } from './destination.ts'
import { type ExportResult, SHUTDOWN_MESSAGE } from './exporter.ts'
import type { ExportFailure } from './failure.ts'
import type { OtlpSignal } from './options.ts'
import { type DropReason, type DropRecord, mergeDropRecords } from './outbox/drop-log.ts'
import { SIGNALS } from './signals/index.ts'

const DROPPED_FILE_WARNINGS = {
  size: 'the outbox is full; its oldest files are dropped',
  age: 'the outbox contained files older than the retention limit; they are dropped',
  unreadable: 'the outbox contained a file that cannot be read; it is dropped',
  refused: 'the collector permanently refused data from the outbox; it is dropped',
}

/** The `reason` label of a signal's `droppedCounter` for each drop reason. */
const DROP_REASON_LABELS: Partial<Record<DropReason, string>> = {
  queue_full: 'queue_full',
  refused: 'export_failed',
  size: 'outbox_limit',
  age: 'outbox_limit',
}

/** No method may throw. */
export interface DiagnosticsListener {
  count(metric: Metric<'counter'>, amount: number, labels: LabelValues): void
  warn(line: string): void
  /** Called when items of the running instance's own queue are lost. */
  onLiveItemsLost?(signal: OtlpSignal): void
}

export class ExportDiagnostics {
  readonly warnOnce = createWarnOnce((line) => this.#listener.warn(line))
  readonly #listener: DiagnosticsListener
  readonly #failedOrigins = new Set<string>()
  #drops: DropRecord[] = []

  constructor(listener: DiagnosticsListener) {
    this.#listener = listener
  }

  /** A partial success counts as a failure. */
  recordRequest(destination: Destination, failure: ExportFailure | undefined): void {
    this.#listener.count(metrics.exports, 1, [destination.signal, failure ? 'failed' : 'ok'])
    if (failure) this.#warnAboutFailure(destination, failure)
  }

  #warnAboutFailure(destination: Destination, failure: ExportFailure): void {
    const { signal, url } = destination
    // A retry may start just before the shutdown deadline, so its abort is no evidence of a second problem.
    if (failure.message === SHUTDOWN_MESSAGE && this.#failedOrigins.has(url.origin)) return
    this.#failedOrigins.add(url.origin)
    const { itemName, droppedCounter } = SIGNALS[signal]
    const dropNotice = droppedCounter && !failure.retryable ? `; the refused ${itemName}s are dropped` : ''
    this.warnOnce(
      `pushing ${signal}: ${failure.describe(destination)}${dropNotice}`,
      failure.kind + url.origin + (failure.retryable ? '' : signal),
    )
  }

  /** Records the items that `result` dropped or rejected. Returns false if there are none. */
  recordRefusedItems(destination: Destination, { dropped, rejected, refusal }: ExportResult<unknown>): boolean {
    const count = dropped.length + rejected
    if (refusal) this.#warnAboutFailure(destination, refusal)
    const message = refusal && (refusal.getCollectorMessage(destination) ?? refusal.message)
    this.recordDrop({ signal: destination.signal, reason: 'refused', count, message })
    return count > 0
  }

  recordDrop(record: DropRecord): void {
    const { signal, reason, count } = record
    if (count === 0) return
    this.#drops = mergeDropRecords([...this.#drops, record])
    const { itemName, droppedCounter } = SIGNALS[signal]
    const label = DROP_REASON_LABELS[reason]
    if (droppedCounter && label) this.#listener.count(droppedCounter, count, [label])
    if (reason === 'queue_full')
      this.warnOnce(`the ${itemName} queue is full; new ${itemName}s are dropped until it drains`)
  }

  recordLiveLoss(signal: OtlpSignal): void {
    this.#listener.onLiveItemsLost?.(signal)
  }

  /** Returns the drops since the previous call. */
  takeDrops(): DropRecord[] {
    return this.#drops.splice(0)
  }

  recordDroppedFile(reason: keyof typeof DROPPED_FILE_WARNINGS): void {
    this.#listener.count(metrics.outboxDropped, 1, [reason])
    this.warnOnce(DROPPED_FILE_WARNINGS[reason])
  }
}
