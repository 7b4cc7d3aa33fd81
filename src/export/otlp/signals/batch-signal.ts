// Builds the descriptor of a signal whose items are independent records that are exported in batches.
import { type BatchItemType, BatchQueue, type BatchSettings } from '../batch-queue.ts'
import { isArrayOf } from '../outbox/format.ts'
import type { SignalDescriptor } from './descriptor.ts'

interface BatchSignalOptions<Item>
  extends BatchItemType<Item>,
    Pick<SignalDescriptor<BatchSettings, Item>, 'serializer' | 'droppedCounter' | 'identifyItem'> {
  /** The field of an outbox file that contains the items. */
  storedField: string
  /** Validates an item that was read from an outbox file. */
  isItem(value: unknown): boolean
}

export function createBatchSignal<Item>(
  options: BatchSignalOptions<Item>,
): SignalDescriptor<BatchSettings, Item, Item[], BatchQueue<Item>> {
  const { itemName, serializer, droppedCounter, identifyItem, storedField, isItem } = options
  return {
    itemName,
    serializer,
    droppedCounter,
    identifyItem,
    codec: {
      encode: (items) => ({ [storedField]: items }),
      decode: ({ [storedField]: items }) => (isArrayOf(items, isItem) ? (items as Item[]) : undefined),
      countItems: (items) => items.length,
    },
    createQueue: (settings, listener) => new BatchQueue(options, settings, listener),
    restoreQueue: (settings, items) => BatchQueue.fromItems(options, settings, items),
  }
}
