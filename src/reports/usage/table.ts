// Builds the tables of the usage report for a given output width.

import { homedir } from 'node:os'
import { sep } from 'node:path'
import { shortenSessionId } from '../../dsh/session-ids.ts'
import { formatCost, formatEstimate, getColumnDecimals } from '../../pricing/format.ts'
import { getCostSortKey } from '../../pricing/money.ts'
import type { ProductivityCounts } from '../../productivity/index.ts'
import { type ReportTable, type TableCell, toPlainText } from '../../render/page.ts'
import { getDisplayWidth } from '../../render/width.ts'
import { formatCompactNumber, formatDuration, formatNumber } from '../../util/format.ts'
import { isCostLowerBound, sumPromptTokens, sumTokens, UsageAccumulator, type UsageTotals } from '../usage-totals.ts'
import { GROUP_KEY_DEFINITIONS, type GroupKey, isTimeKey } from './keys.ts'
import type { UsageReport, UsageRow } from './query.ts'

export interface TableLayout {
  by: readonly GroupKey[]
  all: boolean
  /** In terminal columns. `Infinity` if the viewer wraps the cells. */
  width: number
}

export const MAX_DISPLAYED_ROWS = 30
const COLUMN_GAP_WIDTH = 2
const BAR_WIDTH = { min: 8, max: 20 }
/** Names are truncated to this width before a numeric column is dropped. */
const MAX_NAME_WIDTH = 30

/** Removes leading path segments first, because the trailing segments distinguish sibling directories. */
function shortenPath(path: string): string {
  const home = homedir()
  let shortenedPath = path === home || path.startsWith(home + sep) ? `~${path.slice(home.length)}` : path
  for (
    let parts = shortenedPath.split(/(?=[/\\])/);
    getDisplayWidth(shortenedPath) > MAX_NAME_WIDTH && parts.length > 1;
  ) {
    parts = parts.slice(1)
    shortenedPath = `…${parts.join('')}`
  }
  return shortenedPath
}

function sumUsage(rows: UsageTotals[]): UsageTotals {
  const sum = new UsageAccumulator()
  for (const row of rows) {
    sum.addCounts(row)
    sum.cost.addAmounts(row.cost)
    sum.estimatedCost.addAmounts(row.estimatedCost ?? {})
  }
  return sum.totals
}

/** Renders a bar with a resolution of 1/8 column. Any `ratio` above 0 is visible. */
function renderBar(ratio: number, width: number): string {
  const eighths = Math.ceil(ratio * width * 8)
  return '█'.repeat(Math.floor(eighths / 8)) + (' ▏▎▍▌▋▊▉'[eighths % 8] ?? '').trim()
}

/** Rounds down, so that 100% means no cache misses. */
function formatCacheHitRate(totals: UsageTotals): string {
  const promptTokenCount = sumPromptTokens(totals)
  return promptTokenCount > 0 ? `${Math.floor((totals.cacheReadTokens * 100) / promptTokenCount)}%` : '-'
}

interface UsageColumn {
  heading: string
  cells: TableCell[]
  truncatable?: boolean
}

const getColumnWidth = ({ heading, cells, truncatable }: UsageColumn) =>
  cells.reduce<number>(
    (maxWidth, cell) =>
      Math.max(maxWidth, Math.min(getDisplayWidth(toPlainText(cell)), truncatable ? MAX_NAME_WIDTH : Infinity)),
    heading.length,
  )

const getTotalWidth = (columns: UsageColumn[]) =>
  columns.reduce((sum, column) => sum + getColumnWidth(column) + COLUMN_GAP_WIDTH, 0)

function buildKeyColumns(rows: UsageRow[], by: readonly GroupKey[], labels: string[]): UsageColumn[] {
  const formatters = { project: shortenPath, session: shortenSessionId } as Partial<
    Record<GroupKey, (value: string) => string>
  >
  return by.flatMap((key, keyIndex) => {
    const cells = rows.map((row, index) => {
      const value = row[key]
      const isRepeated = keyIndex === 0 && by.length > 1 && value === rows[index - 1]?.[key]
      return isRepeated ? '' : value ? (formatters[key]?.(value) ?? value) : '(none)'
    })
    const column = {
      heading: GROUP_KEY_DEFINITIONS[key].heading,
      cells: [...cells, ...(keyIndex === 0 ? labels : [])],
      truncatable: !isTimeKey(key),
    }
    const titles = rows.map(({ title }, index) => (cells[index] && title) || '')
    return key === 'session' ? [column, { heading: 'Title', cells: titles, truncatable: true }] : [column]
  })
}

/** A table with a time key is bounded by the range. Any other is sorted by cost, so its last rows can be collapsed. */
export const shouldTruncateRows = (rows: UsageRow[], { by, all }: TableLayout) =>
  !all && !by.some(isTimeKey) && rows.length > MAX_DISPLAYED_ROWS + 1

export function buildUsageTable({ rows: allRows, total }: UsageReport, layout: TableLayout): ReportTable {
  const { by, width } = layout
  const rowsWithRequests = allRows.filter(
    (row) => row.requests > 0 || getCostSortKey(row.cost) > 0 || isCostLowerBound(row),
  )
  const isTruncated = shouldTruncateRows(rowsWithRequests, layout)
  const rows = isTruncated ? rowsWithRequests.slice(0, MAX_DISPLAYED_ROWS) : rowsWithRequests
  const remainderRows = isTruncated ? [sumUsage(rowsWithRequests.slice(MAX_DISPLAYED_ROWS))] : []
  const lines = [...rows, ...remainderRows, total]
  const labels = [
    ...(isTruncated ? [`${formatNumber(rowsWithRequests.length - MAX_DISPLAYED_ROWS)} more`] : []),
    'Total',
  ]

  const hasCost = Object.keys(total.cost).length > 0
  const sizes = rows.map((row) => (hasCost ? getCostSortKey(row.cost) : sumTokens(row)))
  const maxSize = sizes.reduce((max, size) => Math.max(max, size), 0)
  const decimals = getColumnDecimals(rows.map(({ cost }) => cost))
  const createNumericColumn = (heading: string, formatValue: (line: UsageTotals) => string): UsageColumn => ({
    heading,
    cells: lines.map((line) => ({ formatted: formatValue(line) })),
  })
  const requestsColumn = createNumericColumn('Requests', (line) => formatNumber(line.requests))
  const outputColumn = createNumericColumn('Output', (line) => formatCompactNumber(line.outputTokens))
  const promptColumn = createNumericColumn('Prompt', (line) => formatCompactNumber(sumPromptTokens(line)))
  const cachedColumn = createNumericColumn('Cached', formatCacheHitRate)
  const estimateDecimals = getColumnDecimals(rows.map(({ estimatedCost = {} }) => estimatedCost))
  let columns = [
    ...buildKeyColumns(rows, by, labels),
    ...[
      requestsColumn,
      promptColumn,
      cachedColumn,
      outputColumn,
      createNumericColumn('Cost', (line) => formatCost(line.cost, isCostLowerBound(line), decimals)),
    ],
    ...(total.estimatedCost
      ? [createNumericColumn('Estimate', (line) => formatEstimate(line.estimatedCost, estimateDecimals))]
      : []),
  ]
  for (const optionalColumn of [requestsColumn, outputColumn]) {
    if (getTotalWidth(columns) + BAR_WIDTH.min > width) columns = columns.filter((column) => column !== optionalColumn)
  }
  const barWidth = Math.min(BAR_WIDTH.max, width - getTotalWidth(columns))
  if (barWidth >= BAR_WIDTH.min / 2)
    columns.push({ heading: '', cells: sizes.map((size) => renderBar(size / maxSize || 0, barWidth)) })

  return toTable(columns, lines)
}

const toTable = (columns: UsageColumn[], lines: unknown[]): ReportTable => ({
  columns: columns.map(({ heading }) => heading),
  rows: lines.map((_, index) => columns.map(({ cells }) => cells[index] ?? '')),
  truncatable: columns.flatMap(({ truncatable }, index) => (truncatable ? index : [])),
})

/**
 * Builds the productivity table by project, skill, session, branch or agent. Returns none for a single row, or for any
 * other key.
 */
export function buildProductivityTable({ rows: allRows }: UsageReport, layout: TableLayout): ReportTable[] {
  const { by } = layout
  if (allRows.length < 2 || by.some((key) => isTimeKey(key) || ['model', 'purpose', 'source'].includes(key))) return []
  const rows = shouldTruncateRows(allRows, layout) ? allRows.slice(0, MAX_DISPLAYED_ROWS) : allRows
  const createColumn = (heading: string, key: keyof ProductivityCounts, formatValue = formatNumber) => ({
    heading,
    cells: rows.map(({ output }): TableCell => {
      if (!output) return ''
      const formatted = formatValue(output[key])
      if (!output.isLowerBound) return { formatted }
      return { formatted: output[key] > 0 ? `≥${formatted}` : 'unknown' }
    }),
  })
  const columns = [
    ...buildKeyColumns(rows, by, []),
    createColumn('Added', 'linesAdded'),
    createColumn('Removed', 'linesRemoved'),
    createColumn('Commits', 'commits'),
    createColumn('PRs', 'pullRequests'),
    createColumn('Active', 'activeMs', formatDuration),
  ]
  return [toTable(columns, rows)]
}
