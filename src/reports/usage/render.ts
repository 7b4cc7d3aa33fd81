// Renders the usage report in each format.

import { ESTIMATE_NOTE, formatCost, formatMoney, formatPriceNote, getColumnDecimals } from '../../pricing/format.ts'
import { PRODUCTIVITY_KEYS } from '../../productivity/index.ts'
import type { CsvCell } from '../../render/csv.ts'
import { type ReportBlock, type ReportSection, toPlainText } from '../../render/page.ts'
import { formatCompactNumber, formatCount, formatNumber } from '../../util/format.ts'
import { formatPartialNote } from '../metadata.ts'
import { buildMcpBlocks, buildProductivityBlocks } from '../productivity.ts'
import { formatRange } from '../range.ts'
import type { ReportLayout } from '../report.ts'
import { formatSearchNotes, isCostLowerBound, sumTokens } from '../usage-totals.ts'
import { buildSpendCharts } from './chart.ts'
import type { UsageOptions } from './options.ts'
import type { UsageReport } from './query.ts'
import { buildProductivityTable, buildUsageTable, shouldTruncateRows } from './table.ts'
import { type CacheMissRow, formatUnpricedModels, getPrimaryCurrency, type UsageReportTotal } from './totals.ts'

const INDENT = 2

const CACHE_MISS_LABELS: Record<CacheMissRow['cause'], string> = {
  model: 'The model changed',
  tools: 'The tools changed',
  compaction: 'Compaction',
  system_prompt: 'The system prompt changed',
  idle: 'Idle too long',
  unknown: 'Unknown',
}

function formatUnpricedNote(total: UsageReportTotal): string | undefined {
  if (total.unpricedTokens === 0) return undefined
  return `${formatCompactNumber(total.unpricedTokens)} tokens have no price${formatUnpricedModels(total)}; add their rates to "prices" in the config.`
}

function buildFootnotes(total: UsageReportTotal, footnotes: string[]): string[] {
  const hasOffPeakSaving = Object.keys(total.offPeakSaving).length > 0
  return [
    total.partial ? formatPartialNote(total) : undefined,
    ...footnotes,
    hasOffPeakSaving ? `Off-peak hours would have saved ${formatMoney(total.offPeakSaving)}.` : undefined,
    formatUnpricedNote(total),
    ...formatSearchNotes(total),
    total.deletedSessions ? `Includes ${formatCount(total.deletedSessions, 'deleted session')}.` : undefined,
    total.output.isLowerBound &&
      'A log was deleted before a report read all of it, so lines, commits, active time, MCP calls and cache misses are lower bounds.',
    total.estimatedCost && ESTIMATE_NOTE,
    formatPriceNote(total.priceLists.map(({ list }) => list)),
  ].filter((sentence) => sentence !== undefined)
}

function buildCacheMissBlocks({ cacheMisses }: UsageReportTotal): ReportBlock[] {
  const decimals = getColumnDecimals(cacheMisses.map(({ cost }) => cost))
  const rows = cacheMisses.map(({ cause, requests, tokens, cost }) => [
    CACHE_MISS_LABELS[cause],
    { formatted: formatNumber(requests) },
    { formatted: formatCompactNumber(tokens) },
    { formatted: formatMoney(cost, decimals) },
  ])
  return rows.length > 0 ? [{ columns: ['Cause', 'Requests', 'Tokens', 'Lost'], rows }] : []
}

export function buildUsageSections(
  report: UsageReport,
  { by, range, all }: UsageOptions,
  renderOptions: ReportLayout,
): ReportSection[] {
  const { total } = report
  const layout = { by, all, width: renderOptions.width - INDENT }
  const lines = buildFootnotes(total, renderOptions.footnotes ?? [])
  if (by.includes('source')) lines.unshift('The share of each source is an estimate; the total is exact.')
  if (shouldTruncateRows(report.rows, layout)) lines.unshift('--all shows every row.')
  const keys = [by.slice(0, -1).join(', '), by.at(-1)].filter(Boolean).join(' and ')
  return [
    {
      heading: `Usage by ${keys}, ${formatRange(range)}`,
      charts: buildSpendCharts(report.chartRows ?? []),
      blocks: [
        total.requests > 0 ? buildUsageTable(report, layout) : { sentence: 'No model requests in that time.' },
        ...(lines.length > 0 ? [{ lines }] : []),
      ],
    },
    { heading: 'Cache misses', blocks: buildCacheMissBlocks(total) },
    {
      heading: 'Output',
      blocks: [
        ...buildProductivityBlocks(total.output),
        ...buildProductivityTable(report, layout),
        ...buildMcpBlocks(total.mcpServers),
      ],
    },
  ].filter(({ blocks }) => blocks.length > 0)
}

export function buildUsageCsvTable(
  { rows, total }: UsageReport,
  { by }: UsageOptions,
  layout: ReportLayout,
): [string[], CsvCell[][]] {
  const keys = by.flatMap((key) => (key === 'session' ? ([key, 'title'] as const) : [key]))
  const leadingColumns = [
    ...keys,
    'requests',
    'inputTokens',
    'cacheReadTokens',
    'cacheWriteTokens',
    'outputTokens',
  ] as const
  const currencies = [...new Set([getPrimaryCurrency(total, layout.currency), ...Object.keys(total.cost)])]
  // These columns are last, so that they do not change the index of the others.
  const estimateCurrencies = Object.keys(total.estimatedCost ?? {})
  return [
    [
      ...leadingColumns,
      ...currencies.map((currency) => `cost${currency}`),
      'unpricedTokens',
      ...PRODUCTIVITY_KEYS,
      ...estimateCurrencies.map((currency) => `estimatedCost${currency}`),
    ],
    rows.map((row) => [
      ...leadingColumns.map((field) => row[field]),
      ...currencies.map((currency) => row.cost[currency]),
      row.unpricedTokens,
      ...PRODUCTIVITY_KEYS.map((kind) => (row.output?.isLowerBound ? undefined : row.output?.[kind])),
      ...estimateCurrencies.map((currency) => row.estimatedCost?.[currency]),
    ]),
  ]
}

/** Returns the result in one line, followed by `notes`. It has no text from a log, so it is valid in any format. */
export function formatUsageHeadline({ total }: UsageReport, { range }: UsageOptions, notes: string[]): string {
  const hasCost = Object.keys(total.cost).length > 0
  const amount = hasCost
    ? formatCost(total.cost, isCostLowerBound(total) || total.partial)
    : `${formatCompactNumber(sumTokens(total))} unpriced tokens`
  const result = total.requests > 0 ? `${amount} for ${formatCount(total.requests, 'request')}` : 'No model requests'
  return toPlainText([`${result}, ${formatRange(range)}.`, ...notes].join(' '))
}
