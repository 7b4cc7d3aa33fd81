// The sections that explain turns: the table of all turns, the ranked calls, and the steps of one turn.

import { formatCost, formatMoney, getColumnDecimals } from '../../pricing/format.ts'
import { type CurrencyAmounts, getCostSortKey, Money } from '../../pricing/money.ts'
import type { ReportBlock, ReportSection, TableCell } from '../../render/page.ts'
import type { TurnTimes } from '../../session/turn-times.ts'
import { formatCount, formatDuration, formatNumber, formatPercent, formatUtcTime } from '../../util/format.ts'
import { truncateText } from '../../util/text.ts'
import {
  describeSpan,
  formatErrorDetails,
  formatErrorType,
  formatSpanDuration,
  formatSpanResult,
  TIME_KINDS,
  TIME_LABELS,
} from './span-format.ts'
import { buildCompactTable, buildTable, getSubagentName, MAX_DISPLAYED_ROWS } from './tables.ts'
import { buildTurnWaterfall } from './timeline.ts'
import type { ReportedSpan, TurnDetails, TurnRow } from './turn-types.ts'
import type { AuditReport } from './types.ts'

type Turn = TurnRow & TurnDetails
type TurnTotals = TurnTimes & Pick<Turn, 'durationMs' | 'cost' | 'unpricedTokens' | 'hasUnpricedSearch'>

const formatTurnCost = ({ cost, unpricedTokens, hasUnpricedSearch = false }: TurnTotals, decimals?: number) =>
  formatCost(cost, unpricedTokens > 0 || hasUnpricedSearch, decimals)

const MAX_DISPLAYED_ERRORS = 5
const MAX_DISPLAYED_SPANS = 200
const MAX_PROMPT_LENGTH = 48

const listTurns = ({ turns, turnDetails }: AuditReport) =>
  turns.map((row, index) => ({ ...turnDetails[index], ...row }) as Turn)

const hasAmounts = (amounts: CurrencyAmounts) => Object.keys(amounts).length > 0

const formatTimeCell = (ms: number): TableCell => (ms > 0 ? { formatted: formatDuration(ms) } : '')

const selectTop = <Item>(items: Item[], count: number, getScore: (item: Item) => number) =>
  items.toSorted((a, b) => getScore(b) - getScore(a)).slice(0, count)

/** Of many turns, returns the slowest, the costliest and the latest, in their original order. */
function selectDisplayedTurns(turns: Turn[]): Set<Turn> {
  if (turns.length <= MAX_DISPLAYED_ROWS) return new Set(turns)
  return new Set(turns).intersection(
    new Set([
      ...selectTop(turns, 10, ({ durationMs }) => durationMs),
      ...selectTop(turns, 10, ({ cost }) => getCostSortKey(cost)),
      ...turns.slice(-5),
    ]),
  )
}

function sumTurns(turns: Turn[], additionalCost: CurrencyAmounts = {}): TurnTotals {
  const money = new Money()
  for (const amounts of [additionalCost, ...turns.map(({ cost }) => cost)]) money.addAmounts(amounts)
  const keys = [...TIME_KINDS.map((kind) => `${kind}Ms` as const), 'durationMs', 'unpricedTokens'] as const
  const sums = keys.map((key) => [key, turns.reduce((sum, turn) => sum + turn[key], 0)])
  return {
    ...Object.fromEntries(sums),
    cost: money.amounts,
    hasUnpricedSearch: turns.some((turn) => turn.hasUnpricedSearch),
  }
}

export function buildTurnBlocks(report: AuditReport): ReportBlock[] {
  const turns = listTurns(report)
  if (turns.length === 0) return []
  const displayedTurns = selectDisplayedTurns(turns)
  const omittedTurns = turns.filter((turn) => !displayedTurns.has(turn))
  const { costOutsideTurns, earlierSessions } = report
  const decimals = getColumnDecimals(turns.map(({ cost }) => cost))
  const toRow = (label: string, totals: TurnTotals, ending = '', prompt = ''): TableCell[] => [
    label,
    formatTimeCell(totals.durationMs),
    ...TIME_KINDS.map((kind) => formatTimeCell(totals[`${kind}Ms`])),
    { formatted: formatTurnCost(totals, decimals) },
    ending === 'completed' ? '' : ending,
    truncateText(prompt, MAX_PROMPT_LENGTH),
  ]
  const rows = turns
    .filter((turn) => displayedTurns.has(turn))
    .map((turn) => toRow(`${turn.turn}`, turn, turn.ending, turn.prompt))
  if (omittedTurns.length > 0) rows.push(toRow(`${formatNumber(omittedTurns.length)} more`, sumTurns(omittedTurns)))
  if (hasAmounts(costOutsideTurns))
    rows.push(toRow(earlierSessions.length > 0 ? 'Earlier' : 'No turn', sumTurns([], costOutsideTurns)))
  if (rows.length > 1) rows.push(toRow('Total', sumTurns(turns, costOutsideTurns)))
  const errors = turns.flatMap(({ turn, error }) =>
    error
      ? `Turn ${turn} failed: ${[formatErrorType(error), formatErrorDetails(error)].filter(Boolean).join(', ')}`
      : [],
  )
  const lines = [
    ...errors.slice(-MAX_DISPLAYED_ERRORS),
    ...(omittedTurns.length > 0
      ? ['These are the slowest, costliest and latest turns. The JSON format lists more.']
      : []),
    "--turn N shows one turn's steps.",
  ]
  const columns = ['Turn', 'Took', ...Object.values(TIME_LABELS), 'Cost', 'Ended', 'Prompt']
  return [buildCompactTable(columns, rows, ['Prompt']), { lines }]
}

const formatSpanCost = ({ cost }: ReportedSpan, decimals?: number): TableCell =>
  cost ? { formatted: formatMoney(cost, decimals) } : ''

/** The time of a call excludes its waits for approval. */
export function buildRankedCallBlocks(report: AuditReport, calls: ReportedSpan[]): ReportBlock[] {
  const decimals = getColumnDecimals(calls.map(({ cost = {} }) => cost))
  return buildTable(
    calls,
    ['Turn', 'Subagent', 'Step', 'Took', 'Cost', 'Result', 'Call'],
    (call) => [
      call.turn ?? '',
      getSubagentName(report, call.subagentId),
      call.step ?? '',
      formatTimeCell((call.durationMs ?? 0) - (call.approvalMs ?? 0)),
      formatSpanCost(call, decimals),
      formatSpanResult(call),
      describeSpan(call),
    ],
    'Call',
  )
}

/** Returns the sections of `--turn`. The first heading has the result, and no session content. */
export function buildSingleTurnSections(report: AuditReport): ReportSection[] {
  const turn = listTurns(report).findLast(({ turn }) => turn === report.selectedTurn) as Turn
  const { durationMs, error, subagentCost } = turn
  const { spans = [] } = report
  const times = selectTop(TIME_KINDS, Infinity, (kind) => turn[`${kind}Ms`])
    .filter((kind) => turn[`${kind}Ms`] > 0)
    .map((kind) => ({ label: TIME_LABELS[kind], ms: turn[`${kind}Ms`] }))
  const cost = formatTurnCost(turn)
  const largestTimes = times.slice(0, 3).map(({ label, ms }) => `${label.toLowerCase()} ${formatDuration(ms)}`)
  const headline = [
    `${formatDuration(durationMs)}${times.length > 0 ? ` (${largestTimes.join(', ')})` : ''}`,
    hasAmounts(turn.cost) && cost,
    error && `failed: ${formatErrorType(error)}`,
  ]
  const facts: [string, string | undefined][] = [
    ['Session', report.session.id],
    ['Prompt', turn.prompt],
    ['Started', formatUtcTime(turn.startedAt)],
    ['Ended', turn.ending],
    ['Error', error?.message],
    ['Request id', error?.requestId],
    ['Cost', hasAmounts(subagentCost) ? `${cost}, of which subagents ${formatMoney(subagentCost)}` : cost],
  ]
  const timeBlocks = buildTable(times, ['Waiting for', 'Time', 'Share'], ({ label, ms }) => [
    label,
    formatTimeCell(ms),
    { formatted: formatPercent(ms / durationMs) },
  ])

  const longestSpans = new Set(selectTop(spans, MAX_DISPLAYED_SPANS, (span) => span.durationMs ?? 0))
  const displayedSpans = spans.filter((span) => longestSpans.has(span))
  const decimals = getColumnDecimals(spans.map(({ cost = {} }) => cost))
  const rows = displayedSpans.map((span): TableCell[] => [
    getSubagentName(report, span.subagentId),
    span.step ?? '',
    span.startedAt ? { formatted: formatDuration(Date.parse(span.startedAt) - Date.parse(turn.startedAt)) } : '',
    { formatted: formatSpanDuration(span) },
    formatSpanCost(span, decimals),
    formatSpanResult(span),
    `${span.nested ? '└ ' : ''}${describeSpan(span)}`,
  ])
  const stepBlocks: ReportBlock[] = [
    buildCompactTable(['Subagent', 'Step', 'Start', 'Took', 'Cost', 'Result', 'Call'], rows, ['Call']),
  ]
  const isTruncated = displayedSpans.length < spans.length
  if (isTruncated)
    stepBlocks.push({
      sentence: `These are the ${MAX_DISPLAYED_SPANS} longest of ${formatCount(spans.length, 'row')}. The JSON format lists all.`,
    })
  return [
    { heading: `Turn ${turn.turn}: ${headline.filter(Boolean).join(', ')}`, blocks: [{ facts }, ...timeBlocks] },
    {
      heading: 'Steps',
      charts: [buildTurnWaterfall(report, turn, displayedSpans)],
      blocks: rows.length > 0 ? stepBlocks : [],
    },
    { heading: 'Costliest calls', blocks: isTruncated ? buildRankedCallBlocks(report, report.costliestCalls) : [] },
  ]
}
