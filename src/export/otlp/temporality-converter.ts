// Tracks the counter and histogram values that the collector has accepted, and computes the cumulative or delta points
// to export next.
import type { Histogram } from '@opentelemetry/sdk-metrics'
import { agents, exporter } from '../../signals/metrics/catalog.ts'
import type { ExportResult } from './exporter.ts'
import type { MetricPoint, PointValue, TimestampedPoint } from './points.ts'
import type { SendItems } from './queue.ts'
import type { MetricSettings } from './settings.ts'

type SendPoints = SendItems<TimestampedPoint>

interface AcceptedSample {
  value: PointValue
  time: number
}

export interface PendingPoint extends MetricPoint {
  /** The last value of this series that the collector accepted. */
  accepted?: AcceptedSample
}

/** The state that another process needs to export this instance's unsent totals. */
export interface PendingTotals {
  /** When the collector last accepted a complete export. Initially the instance's start time. */
  acceptedAt: number
  points: PendingPoint[]
}

/** An export that is this much later than its interval is treated as following a gap in the series. */
const GAP_THRESHOLD_MS = 180_000
const BASELINE_LEAD_MS = 1000

/** The gauges that identify the instance that the totals belong to, and their age. */
const IDENTITY_GAUGE_NAMES = [exporter.startTime, exporter.heartbeat, exporter.buildInfo].map(({ name }) => name)

/** The gauges that remain true after the instance has stopped. */
const STORED_GAUGE_NAMES = [...IDENTITY_GAUGE_NAMES, agents.lastFailure.name]

const getPointKey = ({ metric, attributes }: MetricPoint) => metric.name + JSON.stringify(attributes)
const isGauge = ({ metric }: MetricPoint) => metric.type === 'gauge'
const getValueOrCount = (value: PointValue) => (typeof value === 'number' ? value : value.count)

export class TemporalityConverter {
  readonly #accepted = new Map<string, AcceptedSample>()
  readonly #isCumulative: boolean
  readonly #gapMs: number
  #acceptedAt: number

  constructor(
    { temporality, intervalMs }: MetricSettings,
    { acceptedAt, points }: PendingTotals = { acceptedAt: Date.now(), points: [] },
  ) {
    this.#isCumulative = temporality === 'cumulative'
    this.#gapMs = intervalMs + GAP_THRESHOLD_MS
    this.#acceptedAt = acceptedAt
    for (const point of points) if (point.accepted) this.#accepted.set(getPointKey(point), point.accepted)
  }

  /**
   * Exports `points` with the current time, because backends reject old samples. A retry after a partial export omits
   * the points accepted since `dueAt`.
   */
  async send(
    send: SendPoints,
    points: MetricPoint[],
    dueAt = Number.POSITIVE_INFINITY,
  ): Promise<ExportResult<TimestampedPoint>> {
    if (
      this.#isCumulative &&
      Date.now() - this.#acceptedAt > this.#gapMs &&
      points.some((point) => this.#hasChanged(point))
    ) {
      const time = Date.now() - BASELINE_LEAD_MS
      const baseline = points.flatMap((point) => this.#createBaselinePoint(point, time) ?? [])
      const result = await this.#sendAt(time, send, baseline)
      if (result.retryable.length > 0) return result
    }
    const now = Date.now()
    const updates = points.flatMap((point) => this.#createUpdatePoint(point, now, dueAt) ?? [])
    return this.#sendAt(now, send, updates)
  }

  /**
   * Returns the state for a later process to export if this one cannot. Omits gauges that would make the instance
   * appear to be running.
   */
  getPendingTotals(points: MetricPoint[]): PendingTotals {
    const pendingPoints = points.flatMap((point): PendingPoint[] => {
      const { metric, value } = point
      const isStoppedMarker = metric.name === exporter.running.name && value === 0
      if (isGauge(point)) return isStoppedMarker || STORED_GAUGE_NAMES.includes(metric.name) ? [point] : []
      return [{ ...point, accepted: this.#accepted.get(getPointKey(point)) }]
    })
    return { acceptedAt: this.#acceptedAt, points: pendingPoints }
  }

  /**
   * Whether the point differs from its accepted value. Ignores the exporter's own counters, which change during any
   * outage without agent activity.
   */
  #hasChanged(point: MetricPoint): boolean {
    if (isGauge(point) || point.metric.name.startsWith('dsh.exporter.')) return false
    return getValueOrCount(point.value) !== getValueOrCount(this.#accepted.get(getPointKey(point))?.value ?? 0)
  }

  /**
   * Returns the point to export before the first update after a gap: the last accepted value of the series, or 0.
   * Otherwise a query would find no earlier sample to subtract, and would treat the first new sample as the initial
   * value.
   */
  #createBaselinePoint(point: MetricPoint, time: number): TimestampedPoint | undefined {
    const { metric } = point
    if (isGauge(point)) {
      const value = metric.name === exporter.heartbeat.name ? this.#acceptedAt / 1000 : point.value
      return IDENTITY_GAUGE_NAMES.includes(metric.name) ? { ...point, value, start: time, time } : undefined
    }
    const accepted = this.#accepted.get(getPointKey(point))
    if (accepted && time - accepted.time < GAP_THRESHOLD_MS) return undefined
    const value = accepted?.value ?? subtractValues(point.value, point.value)
    return { ...point, value, start: Math.min(point.start, time - 1), time }
  }

  #createUpdatePoint(point: MetricPoint, now: number, dueAt: number): TimestampedPoint | undefined {
    if (isGauge(point)) return { ...point, start: now, time: now }
    const accepted = this.#accepted.get(getPointKey(point))
    const isUnchanged = accepted && getValueOrCount(accepted.value) === getValueOrCount(point.value)
    if (isUnchanged && (!this.#isCumulative || accepted.time > dueAt)) return undefined
    const start = this.#isCumulative ? point.start : (accepted?.time ?? point.start)
    // A backend that converts cumulative values to deltas drops a point whose end time is not after its start time.
    const timestampedPoint = { ...point, start, time: Math.max(now, start + 1) }
    if (this.#isCumulative) return timestampedPoint
    return {
      ...timestampedPoint,
      total: point.value,
      value: accepted ? subtractValues(point.value, accepted.value) : point.value,
    }
  }

  async #sendAt(time: number, send: SendPoints, points: TimestampedPoint[]): Promise<ExportResult<TimestampedPoint>> {
    if (points.length === 0) return { accepted: [], dropped: [], retryable: [], rejected: 0 }
    const result = await send(points)
    // The final export runs concurrently with the previous one, so their responses can arrive in either order.
    for (const point of result.accepted.filter((acceptedPoint) => !isGauge(acceptedPoint))) {
      const seriesKey = getPointKey(point)
      const isNewest = point.time >= (this.#accepted.get(seriesKey)?.time ?? 0)
      if (isNewest) this.#accepted.set(seriesKey, { value: point.total ?? point.value, time: point.time })
    }
    if (result.accepted.length === points.length) this.#acceptedAt = time
    return result
  }
}

/** Returns `total` minus `part`. A histogram's min and max cannot be computed for a delta, so they are omitted. */
function subtractValues(total: PointValue, part: PointValue): PointValue {
  if (typeof total === 'number') return total - getValueOrCount(part)
  const { count, sum = 0, buckets } = part as Histogram
  const counts = total.buckets.counts.map((bucketCount, index) => bucketCount - (buckets.counts[index] ?? 0))
  return { count: total.count - count, sum: (total.sum ?? 0) - sum, buckets: { ...total.buckets, counts } }
}
