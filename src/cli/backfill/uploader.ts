// Uploads the items of one signal that the destination does not have yet, and counts the results. Awaiting each response
// provides backpressure, which bounds memory.

import { wasItemLost, wasOperationPushed } from '../../annotations/session-annotations.ts'
import type { BatchSettings } from '../../export/otlp/batch-queue.ts'
import { type Destination, getDestinationId } from '../../export/otlp/destination.ts'
import type { ResourceInfo } from '../../export/otlp/resource.ts'
import { type BatchSender, createBatchSender } from '../../export/otlp/sender.ts'
import type { SignalDescriptor } from '../../export/otlp/signals/descriptor.ts'
import { type SentItem, SentItemStore } from './sent-item-store.ts'
import type { ItemOrigin } from './spans.ts'

/** Exporting stops after this many consecutive rejected requests: the rest would fail too, possibly slowly. */
const MAX_CONSECUTIVE_FAILURES = 3

export interface UploaderOptions {
  home: string
  resourceInfo: ResourceInfo
  /** Whether to also send the items that were pushed live or by an earlier backfill. */
  resend: boolean
}

export class SignalUploader<Item extends { traceId: string }> {
  readonly itemName: string
  readonly destination: Destination & BatchSettings
  accepted = 0
  rejected = 0
  reason: string | undefined
  /** Number of items skipped because an earlier run sent them. */
  alreadySentCount = 0
  /** Number of items skipped because dsh pushed them to the same collector. */
  pushedLiveCount = 0
  #consecutiveFailures = 0
  readonly #pendingItems: (SentItem & { item: Item })[] = []
  readonly #sender: BatchSender<Item>
  readonly #destinationId: string
  readonly #sentItems: SentItemStore
  readonly #resend: boolean

  constructor(
    signal: SignalDescriptor<BatchSettings, Item, Item[]>,
    destination: Destination & BatchSettings,
    { home, resourceInfo, resend }: UploaderOptions,
  ) {
    this.itemName = signal.itemName
    this.destination = destination
    this.#sender = createBatchSender(signal, destination, resourceInfo)
    this.#destinationId = getDestinationId(destination)
    this.#sentItems = new SentItemStore(home, this.#destinationId)
    this.#resend = resend
  }

  get isAborted(): boolean {
    return this.#consecutiveFailures >= MAX_CONSECUTIVE_FAILURES
  }

  get hasFullBatch(): boolean {
    return this.#pendingItems.length >= this.destination.batchSize
  }

  /** `itemId` identifies `item` within its trace. */
  add(item: Item, itemId: string, { session, start, end }: ItemOrigin): void {
    // A subagent that was exported without its parent's log gets a different trace id once that log is found.
    const pendingItem = { sessionId: session.info.id, key: `${item.traceId.slice(0, 8)}${itemId}`, item }
    const liveExport = { signal: this.destination.signal, destination: this.#destinationId }
    const wasPushed =
      wasOperationPushed(session.annotations, liveExport, start, end) &&
      !wasItemLost(session.annotations, liveExport, itemId)
    if (!this.#resend && this.#sentItems.has(pendingItem)) this.alreadySentCount++
    else if (!this.#resend && wasPushed) this.pushedLiveCount++
    else this.#pendingItems.push(pendingItem)
  }

  async sendFullBatches(): Promise<void> {
    while (this.hasFullBatch) await this.#sendBatch()
  }

  async flush(): Promise<void> {
    while (this.#pendingItems.length > 0) await this.#sendBatch()
  }

  close(): void {
    this.#sender.close()
  }

  async #sendBatch(): Promise<void> {
    const batch = this.#pendingItems.splice(0, this.destination.batchSize)
    if (this.isAborted) {
      this.rejected += batch.length
      return
    }
    const { accepted, rejected, reason, unsent } = await this.#sender.send(batch.map(({ item }) => item))
    const unsentItems = new Set(unsent)
    this.#sentItems.add(batch.filter(({ item }) => !unsentItems.has(item)))
    this.accepted += accepted
    this.rejected += rejected
    this.reason = reason ?? this.reason
    if (accepted > 0) this.#consecutiveFailures = 0
    else if (rejected > 0) this.#consecutiveFailures++
  }
}
