// Recording rules for the exact per-minute increase of the main counters, for custom queries.
//
// An increase is the difference between two checkpoints, not between two times, so an evaluation also counts late
// samples and the minutes of missed evaluations. `TOTAL` copies each counter value when it changes. The increases read
// only that copy, after a delay, so they and `counted` see the same samples although they are separate queries.

import { agents, audit, exporter, models, productivity, skills } from '../../src/signals/metrics/catalog.ts'
import {
  buildBaselineQuery,
  createWindow,
  excludeRepeatedPushes,
  formatSelector,
  formatSeriesKey,
  getCountSeries,
  getLookback,
  INSTANCE_ID,
  matchValues,
  resolveSeries,
  type Series,
  selectRepeatedInstances,
  selectSeries,
} from '../promql/index.ts'
import { buildOwnerQuery, createMonitoredRecording, joinOwnerLabels } from './recent.ts'
import { formatOwnerGrouping, type Recording } from './recording.ts'

/** Exceeds the time for which a recorded sample can remain invisible to queries on vmalert. */
export const USAGE_DELAY_MINUTES = 2

/** The longest gap in evaluation that the increases recover. Each evaluation scans this range of every counter. */
const MAX_GAP_MINUTES = 24 * 60

const DAY = createWindow(MAX_GAP_MINUTES)
const DELAYED_DAY = createWindow(MAX_GAP_MINUTES, USAGE_DELAY_MINUTES)

const COUNTERS = {
  cost: models.cost,
  cache_miss_cost: models.cacheMissCost,
  input_tokens: models.inputTokens,
  cached_tokens: models.cacheReadTokens,
  output_tokens: models.outputTokens,
  unpriced_tokens: models.unpricedTokens,
  unpriced_searches: models.unpricedSearches,
  requests: getCountSeries(models.duration),
  turns: getCountSeries(agents.turnDuration),
  tool_calls: agents.toolCalls,
  skill_invocations: skills.invocations,
  skill_cost: skills.cost,
  findings: audit.findings,
  code_lines: productivity.lines,
  commits: productivity.commits,
  active_seconds: productivity.activeTime,
}

const COUNTER_SERIES = Object.entries(COUNTERS).map(([name, counter]) => [name, resolveSeries(counter)] as const)

const TOTAL = 'dsh:usage:total'
const COUNTED = 'dsh:usage:counted'

/** Excludes the current evaluation, whichever order its rules run in. */
const PREVIOUS_EVALUATIONS = `${DAY.range} offset 30s`

const selectCheckpoint = (record: string, name: string, range: string) =>
  `max_over_time(${formatSelector(record, [matchValues('counter', name)])}${range})`

const owners: Recording = { record: `dsh:instance:owner${DAY.duration}`, expr: buildOwnerQuery(DAY) }

// Limited to instances that reported in the window, because the increases read a day of this series.
const { record: monitoredRecord, expr: monitoredQuery } = createMonitoredRecording(DAY)
const monitored: Recording = {
  record: monitoredRecord,
  expr: `${monitoredQuery} and on (${INSTANCE_ID}) last_over_time(${selectSeries(exporter.heartbeat)}${DAY.range})`,
}

const repeated: Recording = {
  record: `dsh:instance:repeated${DAY.duration}`,
  expr: selectRepeatedInstances({ window: DAY }),
}

const evaluated: Recording = { record: 'dsh:usage:evaluated', expr: 'vector(1)' }

function createTotalRecording(name: string, series: Series): Recording {
  const maxByKey = (query: string) => `max by (${formatSeriesKey(series)}) (${query})`
  const current = maxByKey(`max_over_time(${selectSeries(series)}${DAY.range})`)
  const changed = `(${current}\nunless ${current}\n  <= ${maxByKey(selectCheckpoint(TOTAL, name, DAY.range))}\n)`
  return { record: TOTAL, expr: joinOwnerLabels(changed, owners), labels: { counter: name } }
}

function createIncreaseRecording(name: string, series: Series): Recording {
  const key = formatSeriesKey(series)
  const total = selectCheckpoint(TOTAL, name, DELAYED_DAY.range)
  const baseline = buildBaselineQuery(series, {
    window: DELAYED_DAY,
    lookback: getLookback(series),
    monitoredInstances: `last_over_time(${monitored.record}${DAY.range})`,
    extraBaselines: [selectCheckpoint(COUNTED, name, PREVIOUS_EVALUATIONS)],
  })
  // The first checkpoint after the rules are loaded holds the previous day's usage, so it serves only as a baseline.
  const isInitialized = `last_over_time(${evaluated.record}${createWindow(MAX_GAP_MINUTES, USAGE_DELAY_MINUTES + 2).range})`
  const newTotal = excludeRepeatedPushes(series, total, `last_over_time(${repeated.record}${DAY.range})`)
  return {
    record: `dsh:${name}:increase1m`,
    expr: `sum ${formatOwnerGrouping(...series.labels)} (
  topk by (${key}) (1, ${newTotal}) - on (${key}) group_left () (
    ${baseline}
    or 0 * max by (${key}) (${total})
  ) > 0
  or 0 * max_over_time(${selectSeries(series)}${createWindow(1, USAGE_DELAY_MINUTES).range})
) and on () ${isInitialized}`,
  }
}

export const INCREASES = COUNTER_SERIES.map(([name, series]) => createIncreaseRecording(name, series))

const allTotals = `max_over_time(${TOTAL}${DELAYED_DAY.range})`

const counted: Recording = {
  record: COUNTED,
  comment: 'The totals that the rules above have counted.',
  expr: `${allTotals}\nunless ${allTotals} <= max_over_time(${COUNTED}${PREVIOUS_EVALUATIONS})`,
}

export const TOTAL_RULES = [
  evaluated,
  monitored,
  repeated,
  owners,
  ...COUNTER_SERIES.map(([name, series]) => createTotalRecording(name, series)),
]

export const INCREASE_RULES = [...INCREASES, counted]
