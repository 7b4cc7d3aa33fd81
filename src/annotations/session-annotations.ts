// The annotations of one session, and the queries on them. Performs no I/O.

import type { PricedRequest, RouteSettings } from '../pricing/index.ts'
import type { AnnotationRecord, LiveExport, PeriodFacts, RecordOfType } from './records.ts'

/** An interval in which one plugin instance observed the session. Both bounds are inclusive. */
export interface ObservedPeriod extends PeriodFacts {
  start: number
  end: number
  /** False if the instance is still running or was killed, so that it may have observed events after `end`. */
  isClosed: boolean
}

export interface SessionAnnotations {
  /** Sorted by `start`. */
  periods: readonly ObservedPeriod[]
  /** Sorted by `time`. */
  routes: readonly RecordOfType<'route'>[]
  /** Sorted by `time`. */
  requests: readonly RecordOfType<'request'>[]
  /** Query it with `wasItemLost`. */
  lostItemKeys: ReadonlySet<string>
  /** Set if the file also has the records of a deleted session with the same id. */
  hasPredecessor?: boolean
}

/** Apart from those with equal times, the order of `records` does not matter, and neither do duplicates. */
export function buildSessionAnnotations(records: readonly AnnotationRecord[]): SessionAnnotations {
  const sortedRecords = records.toSorted((a, b) => a.time - b.time)
  const amendmentsByStart = Map.groupBy(sortedRecords, (record) => ('start' in record ? record.start : undefined))
  const periods = new Map<number, ObservedPeriod>()
  const requests = new Map<string, RecordOfType<'request'>>()
  for (const record of sortedRecords) {
    if (record.type === 'request') requests.set(record.request.id, record)
    if (record.type === 'period' && !periods.has(record.time))
      periods.set(record.time, buildPeriod(record, amendmentsByStart.get(record.time) ?? []))
  }
  return {
    periods: [...periods.values()],
    routes: sortedRecords.filter((record) => record.type === 'route'),
    requests: [...requests.values()],
    lostItemKeys: new Set(
      sortedRecords.flatMap((record) =>
        record.type === 'lost' ? record.itemIds.map((id) => getItemKey(record, id)) : [],
      ),
    ),
  }
}

const getExportKey = ({ signal, destination }: LiveExport) => `${signal} ${destination}`

const getItemKey = (liveExport: LiveExport, itemId: string) => `${getExportKey(liveExport)} ${itemId}`

function buildPeriod(
  { type: _, time: start, ...facts }: RecordOfType<'period'>,
  amendments: readonly AnnotationRecord[],
): ObservedPeriod {
  const checkpoints = amendments.filter((record) => record.type === 'checkpoint')
  const exportRecords = amendments.filter((record) => record.type === 'export')
  const exports = new Map<string, LiveExport>()
  for (const { signal, destination } of [...facts.exports, ...exportRecords])
    exports.set(getExportKey({ signal, destination }), { signal, destination })
  for (const record of exportRecords) if (record.isLost) exports.delete(getExportKey(record))
  return {
    ...facts,
    exports: [...exports.values()],
    start,
    end: Math.max(start, checkpoints.at(-1)?.time ?? start),
    isClosed: checkpoints.some(({ isClosed }) => isClosed),
  }
}

/** Returns the period that contains `time`. */
export const findPeriod = (annotations: SessionAnnotations | undefined, time: number) =>
  annotations?.periods.findLast(({ start, end }) => start <= time && time <= end)

export const hasLiveExport = (period: PeriodFacts | undefined, { signal, destination }: LiveExport) =>
  period?.exports.some((other) => other.signal === signal && other.destination === destination) === true

/**
 * Returns whether the operation from `start` to `end` was pushed live by `liveExport`. An instance pushes every
 * operation that it saw start, unless it is killed first. Pass `Infinity` as `end` if the log has no end for it.
 */
export function wasOperationPushed(
  annotations: SessionAnnotations | undefined,
  liveExport: LiveExport,
  start: number,
  end: number,
): boolean {
  const period = findPeriod(annotations, start)
  return period !== undefined && hasLiveExport(period, liveExport) && (period.isClosed || end <= period.end)
}

/** Returns whether the span or log record `itemId` was queued for `liveExport`, and then dropped from the outbox. */
export const wasItemLost = (annotations: SessionAnnotations | undefined, liveExport: LiveExport, itemId: string) =>
  annotations?.lostItemKeys.has(getItemKey(liveExport, itemId)) === true

/** Returns the latest settings of the request's provider that were recorded by the end of the request. */
export const findRouteSettings = (
  routes: readonly RecordOfType<'route'>[] | undefined,
  { route, end }: PricedRequest,
): RouteSettings | undefined => routes?.findLast(({ provider, time }) => provider === route.provider && time <= end)
