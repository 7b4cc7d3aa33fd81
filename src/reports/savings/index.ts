// The savings report: the changes that would reduce the cost most.

import { formatCost, formatMoney, formatPriceNote } from '../../pricing/format.ts'
import type { ReportSection } from '../../render/page.ts'
import { formatCompactNumber, formatCount } from '../../util/format.ts'
import { formatPartialNote } from '../metadata.ts'
import { formatRange } from '../range.ts'
import { parseReportArguments, type ReportDefinition, type ReportOptions, toReportOptions } from '../report.ts'
import { SOURCE_TABLES } from '../source-shares.ts'
import { formatSearchNotes, isCostLowerBound } from '../usage-totals.ts'
import { MIN_ACTIVE_DAYS, MIN_PERIOD_DAYS, querySavings, type SavingsReport, type SavingsRow } from './query.ts'

function formatSaving({ saving, monthlySaving, isUpperBound, tokens }: SavingsRow): string {
  if (Object.keys(saving).length === 0) return `${formatCompactNumber(tokens)} unpriced tokens`
  const prefix = isUpperBound ? 'up to' : 'about'
  return `${prefix} ${monthlySaving ? `${formatMoney(monthlySaving)} a month` : `${formatMoney(saving)} so far`}`
}

function buildSections({ rows, total }: SavingsReport, { range }: ReportOptions): ReportSection[] {
  const heading = `Savings, ${formatRange(range)}`
  if (total.requests === 0) return [{ heading, blocks: [{ sentence: 'No model requests in that time.' }] }]
  const cost = formatCost(total.cost, isCostLowerBound(total))
  const usage = `${formatCount(total.requests, 'request')} in ${formatCount(total.days, 'day')} (${cost})`
  const saving = Object.keys(total.saving).length > 0 ? `up to ${formatMoney(total.saving)}` : 'tokens'
  const notes = [
    total.partial ? formatPartialNote(total) : undefined,
    rows.length > 0 ? 'The savings are estimates, and no two of them count the same money.' : undefined,
    rows.some(({ monthlySaving }) => !monthlySaving)
      ? `A monthly amount needs ${MIN_PERIOD_DAYS} days of requests, and a saving on ${MIN_ACTIVE_DAYS} of them.`
      : undefined,
    total.unpricedTokens > 0
      ? `${formatCompactNumber(total.unpricedTokens)} tokens have no price, so their savings are missing; add their rates to "prices" in the config.`
      : undefined,
    // This report has no estimate, to which the note on failed searches refers.
    ...formatSearchNotes({ unpricedSearches: total.unpricedSearches }),
    formatPriceNote(total.priceLists.map(({ list }) => list)),
  ].filter((note) => note !== undefined)
  const summary =
    rows.length > 0
      ? `${formatCount(rows.length, 'change')} would have saved ${saving} on ${usage}.`
      : `Nothing is worth changing for ${usage}.`
  return [
    { heading, blocks: [{ sentence: summary }, ...(notes.length > 0 ? [{ lines: notes }] : [])] },
    ...rows.map((row, index) => ({
      heading: `Change ${index + 1}`,
      blocks: [{ lines: [`${row.action}: ${formatSaving(row)}.`, `Evidence: ${row.evidence}`, `How: ${row.change}`] }],
    })),
  ]
}

export const savingsReport: ReportDefinition<ReportOptions, SavingsReport> = {
  parseOptions: (args) => toReportOptions(parseReportArguments(args, {}).values),
  listOnDemandTables: () => SOURCE_TABLES,
  query: querySavings,
  isEmpty: ({ total }) => total.requests === 0,
  buildSections,
  buildCsvTable({ rows, total }, _, layout) {
    const fields = ['kind', 'subject', 'action', 'requests', 'sessions', 'tokens', 'evidence', 'change'] as const
    const currencies = [...new Set([...Object.keys(total.cost), layout.currency])]
    return [
      [
        ...fields,
        'isUpperBound',
        ...currencies.flatMap((currency) => [`saving${currency}`, `monthlySaving${currency}`]),
      ],
      rows.map((row) => [
        ...fields.map((field) => row[field]),
        String(row.isUpperBound),
        ...currencies.flatMap((currency) => [row.saving[currency], row.monthlySaving?.[currency]]),
      ]),
    ]
  },
}
