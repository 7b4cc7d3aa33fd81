// The metrics signal.
import { JsonMetricsSerializer, ProtobufMetricsSerializer } from '@opentelemetry/otlp-transformer'
import { agents, audit, exporter, skills } from '../../../signals/metrics/catalog.ts'
import { asRecord, isRecord } from '../../../util/type-guards.ts'
import { MetricQueue, StoredTotalsQueue } from '../metric-queue.ts'
import { areAllOfType, isArrayOf } from '../outbox/format.ts'
import { type PointMetric, type TimestampedPoint, toResourceMetrics } from '../points.ts'
import type { MetricSettings } from '../settings.ts'
import type { PendingPoint, PendingTotals } from '../temporality-converter.ts'
import type { SignalDescriptor } from './descriptor.ts'
import { createSerializer } from './serializer.ts'

type StoredMetric = PointMetric & { points: Omit<PendingPoint, 'metric'>[] }

export const METRICS_SIGNAL: SignalDescriptor<MetricSettings, TimestampedPoint, PendingTotals, MetricQueue> = {
  itemName: 'data point',
  serializer: createSerializer({
    service: 'metrics.v1.MetricsService',
    rejectedField: 'rejectedDataPoints',
    toRequest: toResourceMetrics,
    protobuf: ProtobufMetricsSerializer,
    json: JsonMetricsSerializer,
  }),
  codec: { encode: encodeTotals, decode: decodeTotals, countItems: ({ points }) => points.length },
  shiftItem: shiftPoint,
  createQueue: (settings, listener) => new MetricQueue(settings, listener),
  restoreQueue: (settings, totals) => new StoredTotalsQueue(settings, totals),
}

/** The gauges whose value is a reading of the host's clock, in seconds. */
const CLOCK_GAUGE_NAMES = new Set(
  [
    exporter.startTime,
    exporter.heartbeat,
    agents.waitingSince,
    agents.lastFailure,
    audit.sessionFinding,
    skills.lastUsed,
  ].map(({ name }) => name),
)

function shiftPoint(point: TimestampedPoint, offsetMs: number): TimestampedPoint {
  const value = CLOCK_GAUGE_NAMES.has(point.metric.name) ? Number(point.value) + offsetMs / 1000 : point.value
  return { ...point, start: point.start + offsetMs, time: point.time + offsetMs, value }
}

function encodeTotals({ acceptedAt, points }: PendingTotals) {
  const metrics: StoredMetric[] = Array.from(
    Map.groupBy(points, ({ metric }) => metric),
    ([metric, metricPoints]) => ({
      ...metric,
      points: metricPoints.map(({ attributes, start, value, accepted }) => ({ attributes, start, value, accepted })),
    }),
  )
  return { acceptedAt, metrics }
}

function decodeTotals({ acceptedAt, metrics }: Record<string, unknown>): PendingTotals | undefined {
  if (typeof acceptedAt !== 'number' || !isArrayOf(metrics, isMetric)) return undefined
  const points = (metrics as StoredMetric[]).flatMap(({ points: metricPoints, ...metric }) =>
    metricPoints.map((point) => ({ ...point, metric })),
  )
  return { acceptedAt, points }
}

function isMetric(metric: unknown): boolean {
  const { name, type, points } = asRecord(metric)
  const isValue = (value: unknown) => {
    if (type !== 'histogram') return typeof value === 'number'
    const { count, buckets } = asRecord(value)
    const { boundaries, counts } = asRecord(buckets)
    return typeof count === 'number' && Array.isArray(boundaries) && Array.isArray(counts)
  }
  const isPoint = (point: unknown) => {
    const { attributes, start, value, accepted = { value, time: start } } = asRecord(point)
    const acceptedFields = asRecord(accepted)
    return (
      isRecord(attributes) &&
      areAllOfType('number', start, acceptedFields.time) &&
      isValue(value) &&
      isValue(acceptedFields.value)
    )
  }
  return (
    typeof name === 'string' && ['counter', 'gauge', 'histogram'].includes(type as string) && isArrayOf(points, isPoint)
  )
}
