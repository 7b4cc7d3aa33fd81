// Everything that differs between OTLP signals. The retry loop, the outbox and the transports are shared.
import type { Metric } from '../../../signals/metrics/definition.ts'
import type { ExportQueue, LiveQueue, QueueListener } from '../queue.ts'
import type { SignalSerializer } from './serializer.ts'

/** Converts between a queue's snapshot and the signal-specific fields of an outbox file. */
export interface SnapshotCodec<Snapshot> {
  encode(snapshot: Snapshot): object
  /** Returns undefined if `fields` are malformed. */
  decode(fields: Record<string, unknown>): Snapshot | undefined
  countItems(snapshot: Snapshot): number
}

/** `Item` is the smallest unit into which a request can be split. */
export interface SignalDescriptor<
  Settings = unknown,
  Item = unknown,
  Snapshot = unknown,
  Queue extends LiveQueue<Item, Snapshot> = LiveQueue<Item, Snapshot>,
> {
  /** The singular noun for an `Item` in messages. */
  itemName: string
  /** Counts dropped items by reason. */
  droppedCounter?: Metric<'counter'>
  serializer: SignalSerializer<Item>
  codec: SnapshotCodec<Snapshot>
  /** Returns `item` with `offsetMs` added to its times. Defined if the signal is sent in the collector's time. */
  shiftItem?(item: Item, offsetMs: number): Item
  /** Defined if `backfill` can rebuild an item from its session's log. A snapshot is then an array of items. */
  identifyItem?(item: Item): { sessionId: unknown; itemId: string }
  createQueue(settings: Settings, listener: QueueListener): Queue
  /** Returns a queue in which all of `snapshot` is due. */
  restoreQueue(settings: Settings, snapshot: Snapshot): ExportQueue<Item, Snapshot>
}
