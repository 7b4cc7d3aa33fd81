// Sums the calls of each tool, and the cost of sending its results to the model.

import { getMcpServerName } from '../../dsh/tools.ts'
import { selectRollup } from '../../index/rollup.ts'
import { toolCallsRollup } from '../../index/rollups.ts'
import type { SessionIndex } from '../../index/session-index.ts'
import { type CurrencyAmounts, getCostSortKey } from '../../pricing/money.ts'
import type { TimeRange } from '../../util/calendar.ts'
import { getOrCreate } from '../../util/maps.ts'
import { queryReportMetadata } from '../metadata.ts'
import type { ReportData, ReportOptions } from '../report.ts'
import { sumSourceShares } from '../source-shares.ts'
import { sumPromptTokens, UsageAccumulator } from '../usage-totals.ts'

export interface ToolTotals {
  calls: number
  failures: number
  failuresByType: Record<string, number>
  /** Excludes the time spent waiting for approvals. Both are absent if no call's end was observed. */
  durationMs?: number
  p95Ms?: number
  /** The estimated tokens of the results, counted each time that they were sent. */
  resultTokens: number
  unpricedResultTokens: number
  resultCost: CurrencyAmounts
}

export interface ToolRow extends ToolTotals {
  /** Null for the calls of tools that do not exist. */
  tool: string | null
  mcpServer?: string
}

export type ToolsReport = ReportData<ToolRow, ToolTotals>

interface CallGroup {
  tool: string
  failureType?: string
  isNested: number
  calls: number
  /** Separated by commas. */
  durations?: string
}

const selectCallGroups = (range: TimeRange) => `
  SELECT coalesce(tool, '') AS tool, iif(isFailure, errorType, NULL) AS failureType, isNested, total(rowCount) AS calls,
    group_concat(runMs) AS durations
  FROM ${selectRollup(toolCallsRollup, range)} GROUP BY 1, 2, 3`

class ToolAccumulator {
  readonly results = new UsageAccumulator()
  readonly #failuresByType = new Map<string, number>()
  readonly #durations: number[] = []
  #calls = 0

  addCalls({ calls, failureType }: CallGroup, durations: readonly number[]): void {
    this.#calls += calls
    if (failureType) this.#failuresByType.set(failureType, (this.#failuresByType.get(failureType) ?? 0) + calls)
    for (const duration of durations) this.#durations.push(duration)
  }

  get totals(): ToolTotals {
    const durations = Float64Array.from(this.#durations).sort()
    const failures = [...this.#failuresByType].sort(([, a], [, b]) => b - a)
    const results = this.results.totals
    return {
      calls: this.#calls,
      failures: failures.reduce((sum, [, count]) => sum + count, 0),
      failuresByType: Object.fromEntries(failures),
      durationMs: durations.length > 0 ? durations.reduce((sum, duration) => sum + duration) : undefined,
      // The nearest-rank percentile.
      p95Ms: durations[Math.ceil(durations.length * 0.95) - 1],
      resultTokens: sumPromptTokens(results),
      unpricedResultTokens: results.unpricedTokens,
      resultCost: results.cost,
    }
  }
}

export function queryTools(index: SessionIndex, { range }: ReportOptions): ToolsReport {
  const accumulators = new Map<string, ToolAccumulator>()
  const getAccumulator = (tool: string) => getOrCreate(accumulators, tool, () => new ToolAccumulator())
  const total = new ToolAccumulator()
  for (const group of index.query<CallGroup>(selectCallGroups(range))) {
    const durations: number[] = JSON.parse(`[${group.durations ?? ''}]`)
    getAccumulator(group.tool).addCalls(group, durations)
    // The time of a nested call is part of the time of its `run_code` call.
    total.addCalls(group, group.isNested ? [] : durations)
  }
  sumSourceShares(index, range, [], ({ tool }) => (tool === undefined ? undefined : getAccumulator(tool).results))
  for (const { results } of accumulators.values()) {
    total.results.addCounts(results.counts)
    total.results.cost.addAll(results.cost)
  }
  const rows = Array.from(
    accumulators,
    ([tool, { totals }]): ToolRow => ({ tool: tool || null, mcpServer: getMcpServerName(tool), ...totals }),
  )
  rows.sort(
    (a, b) =>
      getCostSortKey(b.resultCost) - getCostSortKey(a.resultCost) ||
      b.calls - a.calls ||
      (`${a.tool}` < `${b.tool}` ? -1 : 1),
  )
  return { schemaVersion: 1, rows, total: { ...total.totals, ...queryReportMetadata(index, range) } }
}
