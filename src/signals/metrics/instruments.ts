// Aggregates the catalog's counters and histograms, and limits the series count of each metric. The SDK's instruments
// are not used, because they can only be collected asynchronously, which is impossible while the process exits.

import { type Attributes, ValueType } from '@opentelemetry/api'
import { millisToHrTime } from '@opentelemetry/core'
import { AggregationTemporality, DataPointType, type Histogram, type MetricData } from '@opentelemetry/sdk-metrics'
import { getOrCreate } from '../../util/maps.ts'
import type { FinishedSpan } from '../traces/sink.ts'
import { getSeriesKey, LabelLimiter } from './attributes.ts'
import { exporter } from './catalog.ts'
import { type LabelValues, type Metric, OTHER, toPrometheusName } from './definition.ts'
import { ExemplarCandidates, type SeriesExemplars } from './exemplars.ts'

/**
 * The series limit per metric: combinations of labels can be numerous even within the label limits. Beyond it, all
 * open-ended labels are set to `OTHER`. One histogram series is stored as about twenty Prometheus series.
 */
const MAX_SERIES = { counter: 10_000, histogram: 1000 }

interface Series {
  attributes: Attributes
  countsFailures: boolean
  startTime: [seconds: number, nanoseconds: number]
  sum: number
  exemplars?: SeriesExemplars
  /** Set only for a histogram. */
  distribution?: { count: number; min: number; max: number; counts: number[] }
}

export class Instruments {
  readonly labelLimiter: LabelLimiter
  readonly exemplars = new ExemplarCandidates()
  /** The span of the activity that is being recorded. It is the exemplar of durations and of counted failures. */
  activeSpan: FinishedSpan | undefined
  readonly #keepZeros: boolean
  readonly #series = new Map<Metric, Map<string, Series>>()
  /** The latest series of each metric, because consecutive measurements usually have the same labels. */
  readonly #latestSeries = new Map<Metric, { values: LabelValues; series: Series }>()
  #overflowCount = 0

  constructor(identity: Attributes, keepZeros: boolean) {
    this.#keepZeros = keepZeros
    this.labelLimiter = new LabelLimiter(identity, (label) => this.#recordOverflow(label))
  }

  /** Adds `amount` to a counter. An undefined, negative or NaN `amount` creates no series. */
  add(metric: Metric<'counter'>, amount: number | undefined, values: LabelValues = []): void {
    if (amount === undefined || !(amount > 0 || (amount === 0 && this.#keepZeros))) return
    const series = this.#getSeries(metric, values)
    series.sum += amount
    if (this.activeSpan && series.countsFailures)
      this.exemplars.add(this.activeSpan, { series, index: 0, value: amount })
  }

  /** Creates the series of an unlabeled counter with a value of 0, even if `keepZeros` is false. */
  initializeCounter(metric: Metric<'counter'>): void {
    this.#getSeries(metric, [])
  }

  /** Records the seconds from `start` to `end`, unless they are negative or NaN. */
  record(metric: Metric<'histogram'>, start: number, end: number, values: LabelValues): void {
    const seconds = (end - start) / 1000
    if (!(seconds >= 0)) return
    const { buckets = [] } = metric
    const series = this.#getSeries(metric, values)
    series.distribution ??= { count: 0, min: seconds, max: seconds, counts: Array(buckets.length + 1).fill(0) }
    const { distribution } = series
    const bucketIndex = buckets.findLastIndex((upperBound) => upperBound < seconds) + 1
    series.sum += seconds
    distribution.count++
    distribution.min = Math.min(distribution.min, seconds)
    distribution.max = Math.max(distribution.max, seconds)
    distribution.counts[bucketIndex] = (distribution.counts[bucketIndex] ?? 0) + 1
    if (this.activeSpan) this.exemplars.add(this.activeSpan, { series, index: bucketIndex, value: seconds })
  }

  /** Returns a copy of the cumulative totals. */
  collect(): MetricData[] {
    const endTime = millisToHrTime(Date.now())
    return Array.from(this.#series, ([{ kind, name, unit, help: description, buckets = [] }, seriesByKey]) => {
      const boundaries = [...buckets]
      const getValue = ({ sum, distribution }: Series): number | Histogram => {
        if (!distribution) return sum
        const { count, min, max, counts } = distribution
        return { count, sum, min, max, buckets: { boundaries, counts: [...counts] } }
      }
      return {
        descriptor: { name, unit, description, valueType: ValueType.DOUBLE },
        aggregationTemporality: AggregationTemporality.CUMULATIVE,
        ...(kind === 'counter'
          ? { dataPointType: DataPointType.SUM, isMonotonic: true }
          : { dataPointType: DataPointType.HISTOGRAM }),
        dataPoints: Array.from(seriesByKey.values(), (series) => ({
          attributes: series.attributes,
          startTime: series.startTime,
          endTime,
          value: getValue(series),
          exemplars: series.exemplars,
        })),
      } as MetricData
    })
  }

  #getSeries(metric: Metric<'counter' | 'histogram'>, values: LabelValues): Series {
    const latest = this.#latestSeries.get(metric)
    if (latest?.values.length === values.length && latest.values.every((value, index) => value === values[index]))
      return latest.series
    const overflowCount = this.#overflowCount
    const series = this.#resolveSeries(metric, values)
    // Each measurement that exceeds a limit is counted.
    if (this.#overflowCount === overflowCount) this.#latestSeries.set(metric, { values, series })
    return series
  }

  #resolveSeries(metric: Metric<'counter' | 'histogram'>, values: LabelValues): Series {
    const series = getOrCreate(this.#series, metric, () => new Map<string, Series>())
    let limitedValues = this.labelLimiter.limitValues(metric, values)
    if (series.size >= MAX_SERIES[metric.kind] && !series.has(getSeriesKey(limitedValues))) {
      this.#recordOverflow('series')
      limitedValues = limitedValues.map((value, index) =>
        value !== undefined && metric.labels[index]?.limit ? OTHER : value,
      )
    }
    return getOrCreate(series, getSeriesKey(limitedValues), () => {
      const attributes = this.labelLimiter.toAttributes(metric, limitedValues)
      const countsFailures = 'error.type' in attributes || attributes.outcome === 'failed'
      return { attributes, countsFailures, startTime: millisToHrTime(Date.now()), sum: 0 }
    })
  }

  #recordOverflow(label: string): void {
    this.#overflowCount++
    this.add(exporter.labelOverflows, 1, [toPrometheusName(label)])
  }
}
