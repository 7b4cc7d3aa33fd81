// Sums the savings of the session trees, and ranks the actions.

import { selectRollup } from '../../index/rollup.ts'
import { requestSourcesRollup, requestsRollup } from '../../index/rollups.ts'
import type { SessionIndex } from '../../index/session-index.ts'
import { type CurrencyAmounts, getCostSortKey, Money } from '../../pricing/money.ts'
import { DAY_MS, type TimeZone } from '../../util/calendar.ts'
import { getOrCreate } from '../../util/maps.ts'
import { createReportMetadata } from '../metadata.ts'
import type { ReportData, ReportOptions } from '../report.ts'
import { addRequestSums, PRICE_COLUMNS, REQUEST_ROLLUP_SUMS, type RequestSums } from '../request-sums.ts'
import { type SearchCounts, UsageAccumulator } from '../usage-totals.ts'
import { createCacheMissesRule } from './rules/cache-misses.ts'
import { createLargeResultsRule } from './rules/large-results.ts'
import { createLongContextsRule } from './rules/long-contexts.ts'
import { createPeakHoursRule } from './rules/peak-hours.ts'
import { createUnusedMcpServersRule } from './rules/unused-mcp-servers.ts'
import { createUnusedSkillsRule } from './rules/unused-skills.ts'
import { addStatistics, computeTreeSavings, createEmptyStatistics, type TreeSaving } from './tree-savings.ts'

export interface SavingsRow {
  kind: string
  /** Distinguishes the actions of one kind: a server, a cause, a model, and so on. */
  subject?: string
  action: string
  /** The estimated saving in the range. Empty if the requests have no price. */
  saving: CurrencyAmounts
  /** Absent if there is too little data to extrapolate. */
  monthlySaving?: CurrencyAmounts
  isUpperBound: boolean
  requests: number
  sessions: number
  tokens: number
  evidence: string
  change: string
}

interface SavingsTotal extends Pick<SavingsRow, 'requests' | 'saving' | 'monthlySaving'>, SearchCounts {
  cost: CurrencyAmounts
  unpricedTokens: number
  /** The length of the period from which `monthlySaving` is extrapolated. */
  days: number
}

export type SavingsReport = ReportData<SavingsRow, SavingsTotal>

/** First the rules that remove tokens, then those that lower the price of the remaining tokens. */
const RULE_FACTORIES = [
  createUnusedMcpServersRule,
  createUnusedSkillsRule,
  createLargeResultsRule,
  createCacheMissesRule,
  createLongContextsRule,
  createPeakHoursRule,
]

const DAYS_PER_MONTH = 30
/** A saving is extrapolated only if it occurred on `MIN_ACTIVE_DAYS` days, and the requests span `MIN_PERIOD_DAYS`. */
export const MIN_PERIOD_DAYS = 7
export const MIN_ACTIVE_DAYS = 3
/** An action must save this many dollars, and this fraction of the cost. */
const MIN_SAVING = 0.5
const MIN_SAVING_FRACTION = 0.01

class ActionTotals {
  readonly saving = new Money()
  readonly statistics = createEmptyStatistics()
  readonly days = new Set<number>()

  addTreeSaving({ statistics, scaledSavings, quarterHours }: TreeSaving, zone: TimeZone): void {
    addStatistics(this.statistics, statistics)
    for (const [currency, amount] of Object.entries(scaledSavings))
      this.saving.addScaledAmount(currency, BigInt(amount))
    for (const time of quarterHours)
      if (this.days.size < MIN_ACTIVE_DAYS) this.days.add(Math.floor(zone.toWallTime(time) / DAY_MS))
  }
}

function sumAmounts(amountsList: CurrencyAmounts[], factor = 1): CurrencyAmounts {
  const sum = new Money()
  for (const [currency, amount] of amountsList.flatMap(Object.entries)) sum.add({ currency, amount: amount * factor })
  return sum.amounts
}

export function querySavings(index: SessionIndex, { range }: ReportOptions): SavingsReport {
  const trees = index.query<{ tree: number; firstTime: number; lastTime: number }>(`
    SELECT tree, min(firstTime) AS firstTime, max(lastTime) AS lastTime
    FROM ${selectRollup(requestSourcesRollup, range)} GROUP BY tree`)
  const lastTime = trees.reduce((time, tree) => Math.max(time, tree.lastTime), 0)
  const firstTime = trees.reduce((time, tree) => Math.min(time, tree.firstTime), lastTime)
  const countDaysUntil = (time: number) => Math.floor((time - firstTime) / DAY_MS) + 1
  // The days without requests at the end of a bounded range also count.
  const days = countDaysUntil(
    range.from === -Infinity || lastTime === 0 ? lastTime : Math.max(lastTime, Math.min(range.until - 1, Date.now())),
  )

  const rules = RULE_FACTORIES.map((createRule) => createRule({ index, range, lastRequestTime: lastTime }))
  const ruleInputs = JSON.stringify(rules.map(({ inputs }) => inputs))
  // The two times identify the tree's requests that are in the range.
  const inputsByTree = new Map(trees.map((tree) => [tree.tree, `${tree.firstTime} ${tree.lastTime} ${ruleInputs}`]))
  const treeSavings = index.memoizeByTree('savings', inputsByTree, (tree) => computeTreeSavings(index, tree, rules))
  const treeSavingsByKind = Map.groupBy(treeSavings.flat(), ({ kind }) => kind)

  const usage = new UsageAccumulator()
  const sumsSql = `SELECT ${REQUEST_ROLLUP_SUMS} FROM ${selectRollup(requestsRollup, range)} GROUP BY ${PRICE_COLUMNS}`
  for (const sums of index.query<RequestSums>(sumsSql)) addRequestSums(usage, sums)
  const { requests, cost, unpricedTokens, unpricedSearches, failedSearches } = usage.totals

  // A saving that is not extrapolated is still spread over a period that is longer than a month.
  const getRankingAmount = ({ monthlySaving, saving }: SavingsRow) =>
    monthlySaving ? getCostSortKey(monthlySaving) : getCostSortKey(saving) * Math.min(1, DAYS_PER_MONTH / days)
  const rows: SavingsRow[] = []
  for (const rule of rules) {
    const totalsBySubject = new Map<string, ActionTotals>()
    for (const treeSaving of treeSavingsByKind.get(rule.kind) ?? [])
      getOrCreate(totalsBySubject, treeSaving.subject, () => new ActionTotals()).addTreeSaving(treeSaving, range.zone)
    for (const [subject, totals] of totalsBySubject) {
      const { statistics } = totals
      const counts = {
        requests: statistics.requests,
        sessions: statistics.sessions,
        tokens: Math.round(statistics.tokens),
      }
      const description = rule.describeAction(subject, { ...statistics, ...counts })
      if (!description) continue
      const { action, evidence, change, isAlwaysReported } = description
      const saving = totals.saving.amounts
      const canExtrapolate =
        countDaysUntil(lastTime) >= MIN_PERIOD_DAYS && totals.days.size >= MIN_ACTIVE_DAYS && getCostSortKey(saving) > 0
      const row: SavingsRow = {
        kind: rule.kind,
        subject: subject || undefined,
        action,
        saving,
        monthlySaving: canExtrapolate ? sumAmounts([saving], DAYS_PER_MONTH / days) : undefined,
        isUpperBound: rule.isUpperBound ?? false,
        ...counts,
        evidence,
        change,
      }
      const isSignificant =
        getRankingAmount(row) >= MIN_SAVING && getCostSortKey(saving) >= getCostSortKey(cost) * MIN_SAVING_FRACTION
      if (isSignificant || isAlwaysReported) rows.push(row)
    }
  }
  rows.sort((a, b) => getRankingAmount(b) - getRankingAmount(a) || (a.action < b.action ? -1 : 1))
  const monthlySavings = rows.map(({ monthlySaving }) => monthlySaving).filter((amounts) => amounts !== undefined)
  return {
    schemaVersion: 1,
    rows,
    total: {
      requests,
      cost,
      unpricedTokens,
      unpricedSearches,
      failedSearches,
      days: lastTime === 0 ? 0 : days,
      saving: sumAmounts(rows.map(({ saving }) => saving)),
      monthlySaving: monthlySavings.length > 0 ? sumAmounts(monthlySavings) : undefined,
      ...createReportMetadata(usage.priceLists, index.readErrors),
    },
  }
}
