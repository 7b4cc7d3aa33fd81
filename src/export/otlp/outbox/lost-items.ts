// Records the items that were dropped from the outbox in their sessions' annotations, so that `backfill` sends them
// although dsh had queued them for the same collector.
import { AnnotationWriter } from '../../../annotations/writer.ts'
import { SIGNALS } from '../signals/index.ts'
import type { OutboxFileName } from './file-names.ts'

export function recordLostItems(
  home: string,
  { signal, destination }: OutboxFileName,
  items: readonly unknown[],
  onError: (error: unknown) => void,
): void {
  const { identifyItem } = SIGNALS[signal]
  if (!identifyItem) return
  const writer = new AnnotationWriter(home, onError)
  for (const [sessionId, identities] of Map.groupBy(items.map(identifyItem), ({ sessionId }) => sessionId)) {
    const itemIds = identities.map(({ itemId }) => itemId)
    if (typeof sessionId === 'string')
      writer.appendRecord(sessionId, { type: 'lost', time: Date.now(), signal, destination, itemIds })
  }
  // The process may be about to exit.
  writer.flushSync()
}
