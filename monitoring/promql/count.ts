// Queries for the exact increase of a counter in a window. increase() misses the first event of each series, the first
// event after a restart and all events of a short job. Agent events are sparse, so those are the majority.

import { exporter } from '../../src/signals/metrics/catalog.ts'
import type { Metric } from '../../src/signals/metrics/definition.ts'
import {
  excludeValues,
  type Filter,
  formatLabelList,
  getBucketSeries,
  getInstanceLabels,
  INSTANCE_ID,
  type Matcher,
  matchValues,
  preferScraped,
  resolveSeries,
  type Series,
  selectSeries,
} from './selector.ts'
import { createWindow, formatPromDuration, type Window } from './window.ts'

export type CounterSource = Series | Metric<'counter'>

interface WindowFilter extends Filter {
  window: Window
}

export interface CountOptions extends WindowFilter, Pick<BaselineOptions, 'jobsStartAtZero' | 'extraBaselines'> {
  by?: readonly string[]
}

/** How far before a window to look for earlier samples. */
interface Lookback {
  /** The range for a series' baseline value. */
  baseline: string
  /**
   * The range for an instance's reports. Shorter than `baseline`, so that a recording of the monitored instances, read
   * a minute later, does not imply a baseline that has expired.
   */
  monitored: string
}

const DEFAULT_LOOKBACK: Lookback = { baseline: '[1d]', monitored: '[23h]' }

/** Exceeds the outbox's retention, so a total that is stored and later exported again always has a baseline. */
const COST_LOOKBACK: Lookback = { baseline: '[35d]', monitored: '[34d]' }

/** Only cost counters get the long lookback: a job has few of their series, and hundreds of others. */
export const getLookback = ({ labels }: Series) => (labels.includes('currency') ? COST_LOOKBACK : DEFAULT_LOOKBACK)

/** An event up to this long before the window may not be scraped or pushed until after the window starts. */
const REPORT_DELAY_SECONDS = 300

/** The push that marks an instance as late precedes its totals by up to this duration. */
export const LATE_TOLERANCE_MINUTES = 2

export const formatSeriesKey = (series: Series) => formatLabelList([INSTANCE_ID, ...series.labels])

/**
 * Selects the instances that pushed, within `window`, totals collected well before it. The heartbeat of such a push is
 * the original collection time. A scraped instance is never late, regardless of clock skew.
 */
export function selectLateInstances({ window, scope }: WindowFilter): string {
  const heartbeat = selectSeries(exporter.heartbeat, { scope })
  return `min_over_time(${heartbeat}${window.range}) < ${window.start} - ${REPORT_DELAY_SECONDS}
  unless on (${INSTANCE_ID}) (${heartbeat} and on (job, instance) up)`
}

/**
 * Selects the instances whose series, if first seen in `window`, started at 0 in it: a new instance, one that reported
 * within `lookback`, and a job that is not late. One push can span a range boundary, so a single earlier sample is not
 * sufficient.
 */
export function selectMonitoredInstances(options: Omit<BaselineOptions, 'monitoredInstances'>): string {
  const { window, scope = [], lookback = DEFAULT_LOOKBACK, jobsStartAtZero } = options
  const start = selectSeries(exporter.startTime, { scope: [...scope, excludeValues('role', 'job')] })
  const jobHeartbeat = selectSeries(exporter.heartbeat, { scope: [...scope, matchValues('role', 'job')] })
  const earliestTime = `${window.start} - ${REPORT_DELAY_SECONDS}`
  return [
    `last_over_time(${start}${window.range}) >= ${earliestTime}`,
    `count_over_time(${start}${lookback.monitored}${window.before}) > 1`,
    ...(jobsStartAtZero ? [] : [`min_over_time(${jobHeartbeat}${window.range}) >= ${earliestTime}`]),
  ].join('\nor ')
}

/**
 * Selects the instances whose only report in `window` repeats one from before the default lookback. The outbox repeats a
 * push that was stored but not acknowledged, with the same heartbeat. This reads one series for each instance over the
 * cost lookback, instead of every counter.
 */
export function selectRepeatedInstances({ window, scope }: WindowFilter): string {
  const heartbeat = selectSeries(exporter.heartbeat, { scope })
  return `max by (${INSTANCE_ID}) (max_over_time(${heartbeat}${window.range}))
  == max by (${INSTANCE_ID}) (last_over_time(${heartbeat}${COST_LOOKBACK.baseline}${window.before}))
  unless on (${INSTANCE_ID}) last_over_time(${heartbeat}${DEFAULT_LOOKBACK.baseline}${window.before})`
}

/** Removes the series of `repeatedInstances` from `increaseQuery`, unless their baseline covers a repeated push. */
export const excludeRepeatedPushes = (series: Series, increaseQuery: string, repeatedInstances: string) =>
  getLookback(series) === COST_LOOKBACK
    ? increaseQuery
    : `(${increaseQuery} unless on (${INSTANCE_ID}) (${repeatedInstances}))`

/** Selects one series for each instance that reported in `window`, with its latest labels. */
export const selectLatestHeartbeat = ({ window, scope }: WindowFilter) =>
  `topk by (${INSTANCE_ID}) (1, ${preferScraped(`last_over_time(${selectSeries(exporter.heartbeat, { scope })}${window.range})`)})`

/**
 * Selects the series that were absent from their instance's first two reports in `window`. Excludes jobs, which have
 * too many series to scan again.
 */
function selectNewSeries(series: Series, { window, where, scope = [] }: WindowFilter): string {
  const longLived = [...scope, excludeValues('role', 'job')]
  const reportCount = `count_over_time(${selectSeries(exporter.startTime, { scope: longLived })}${window.range})`
  return `max by (${formatSeriesKey(series)}) (count_over_time(${selectSeries(series, { where, scope: longLived })}${window.range})) + 1
      < on (${INSTANCE_ID}) group_left () max by (${INSTANCE_ID}) (${reportCount})`
}

interface BaselineOptions extends WindowFilter {
  /** The result of `selectMonitoredInstances`, or a recording of it. */
  monitoredInstances: string
  lookback?: Lookback
  /** Counts all totals of a late job with no earlier sample as new, which avoids a third scan of every job's series. */
  jobsStartAtZero?: boolean
  /** Queries for values that must not be counted again. No two may return the same label set. */
  extraBaselines?: readonly string[]
}

/**
 * Returns a query for each series' baseline: its maximum before the window, else its first value if it may have been
 * incremented while unmonitored. A series that started at 0 in the window has none.
 */
export function buildBaselineQuery(series: Series, options: BaselineOptions): string {
  const { window, where, scope = [], monitoredInstances, lookback = DEFAULT_LOOKBACK, extraBaselines = [] } = options
  const key = formatSeriesKey(series)
  const samples = selectSeries(series, options)
  const firstValueSelector = options.jobsStartAtZero
    ? selectSeries(series, { where, scope: [...scope, excludeValues('role', 'job')] })
    : samples
  const earlierValues = [`max_over_time(${samples}${lookback.baseline}${window.before})`, ...extraBaselines]
  return `max by (${key}) (${earlierValues.join('\n      or ')})
    or min by (${key}) (min_over_time(${firstValueSelector}${window.range}) unless on (${INSTANCE_ID}) ${monitoredInstances})
    unless ${selectNewSeries(series, options)}`
}

/**
 * Returns a query for each series' maximum minus its baseline. `max by` merges the scraped and pushed copies of a
 * series. Adding the negated baseline scans the window once less than `a - b or a`.
 */
export function buildIncreaseQuery(counter: CounterSource, options: BaselineOptions): string {
  const series = resolveSeries(counter)
  const key = formatSeriesKey(series)
  return `(sum by (${key}) (
  max by (${key}) (max_over_time(${selectSeries(series, options)}${options.window.range}))
  or label_replace(-(
    ${buildBaselineQuery(series, options)}
  ) < 0, "term", "baseline", "", "")
) >= 0)`
}

/**
 * Returns a query for each series' increase since its instance's late push. The baseline is its value within two
 * minutes of an old heartbeat, because the totals follow in a separate push. Uses a subquery, so `where` should select
 * few series.
 */
export function buildIncreaseSinceLatePushQuery(
  counter: CounterSource,
  windowMinutes: number,
  where: Matcher[],
): string {
  const series = resolveSeries(counter)
  const samples = selectSeries(series, { where })
  const window = createWindow(windowMinutes)
  const buildMax = (range: string, expression = samples) =>
    `max by (${formatSeriesKey(series)}) (max_over_time(${expression}${range}))`
  const selectLateWithin = (spanMinutes: number) =>
    selectLateInstances({ window: { ...window, range: createWindow(spanMinutes).range } })
  // The minimum age, at push time, of a heartbeat that marks its instance as late in any evaluation.
  const minAgeSeconds = REPORT_DELAY_SECONDS - LATE_TOLERANCE_MINUTES * 60
  const toleranceRange = createWindow(LATE_TOLERANCE_MINUTES).range
  const lateSamples = `(max_over_time(${samples}${toleranceRange}) and on (${INSTANCE_ID}) min_over_time(${selectSeries(exporter.heartbeat)}${toleranceRange}) < time() - ${minAgeSeconds})`
  return `((
  ${buildMax(window.range)}
  - (${buildMax(`[${formatPromDuration(windowMinutes + 2 * LATE_TOLERANCE_MINUTES)}:1m]`, lateSamples)}
  or 0 * ${buildMax(window.range)})
) >= 0
and on (${INSTANCE_ID}) (${selectLateWithin(windowMinutes + LATE_TOLERANCE_MINUTES)})
unless on (${INSTANCE_ID}) (${selectLateWithin(LATE_TOLERANCE_MINUTES + 1)}))`
}

/**
 * Returns a query for the total increase over all instances. `by` accepts the metric's own labels, an owner label or a
 * label in `scope`.
 */
export function buildCountQuery(counter: CounterSource, options: CountOptions): string {
  const { by = [] } = options
  const series = resolveSeries(counter)
  const joinedLabels = getInstanceLabels(series, by, options)
  const lookback = getLookback(series)
  // Within the cost lookback, the store has every total that it accepted from a job.
  const baselineOptions = { jobsStartAtZero: lookback === COST_LOOKBACK, ...options, lookback }
  const increaseQuery = buildIncreaseQuery(series, {
    ...baselineOptions,
    monitoredInstances: `(${selectMonitoredInstances(baselineOptions)})`,
  })
  const join = ` + on (${INSTANCE_ID}) group_left (${formatLabelList(joinedLabels)}) 0 * ${selectLatestHeartbeat(options)}`
  return `sum${by.length > 0 ? ` by (${formatLabelList(by)})` : ''} (${excludeRepeatedPushes(series, increaseQuery, selectRepeatedInstances(options))}${joinedLabels.length > 0 ? join : ''})`
}

/** Returns a query for the `rank` quantile of the observations made in the window. */
export const buildQuantileQuery = (rank: number, metric: Metric<'histogram'>, options: CountOptions) =>
  `histogram_quantile(${rank}, ${buildCountQuery(getBucketSeries(metric), { ...options, jobsStartAtZero: true, by: [...(options.by ?? []), 'le'] })})`
