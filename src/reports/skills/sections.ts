// The human-readable sections of the skills report. Ratios are shown as fractions, so that the sample size is visible.

import { formatSkillRemovalPatch } from '../../dsh/bundled-skills.ts'
import { formatCost, formatPriceNote, getColumnDecimals } from '../../pricing/format.ts'
import { type CurrencyAmounts, Money } from '../../pricing/money.ts'
import type { ReportBlock, ReportSection, TableCell } from '../../render/page.ts'
import { formatCompactNumber, formatCount, formatNumber } from '../../util/format.ts'
import { describeConfounder } from '../compare/confounders.ts'
import { formatPartialNote } from '../metadata.ts'
import { formatRange, type ReportRange } from '../range.ts'
import { buildBrokenSkillBlocks, buildExampleBlocks, buildFailingCallBlocks } from './diagnosis-sections.ts'
import type { SkillStats, SkillSummary, SkillsOptions, SkillsReport } from './types.ts'

/** A turn costs a few cents, and the differences between versions or catalog entries are smaller. */
const COST_DECIMALS = 4

const VERSIONS_NOTE =
  'Under a skill are its versions, each with the day of its first use. To see whether a difference could be chance, ' +
  'run: dsh-exporter compare --by skill-version'

const EMPTY_CELL: TableCell = { formatted: '-' }

const formatFractionCell = (numerator: number, denominator: number): TableCell =>
  denominator === 0 ? EMPTY_CELL : { formatted: `${formatNumber(numerator)}/${formatNumber(denominator)}` }

const formatCostCell = (cost: CurrencyAmounts, unpricedCount: number, decimals = COST_DECIMALS): TableCell => ({
  formatted: formatCost(cost, unpricedCount > 0, decimals),
})

export function buildSkillsSections({ rows, total }: SkillsReport, { range, name }: SkillsOptions): ReportSection[] {
  const formatDay = (iso?: string) => (iso === undefined ? '' : range.zone.formatDay(Date.parse(iso)))
  const usedSkills = rows.filter(({ usedSessions }) => usedSessions > 0)
  const unusedSkills = rows.filter(({ usedSessions, offeredSessions }) => usedSessions === 0 && offeredSessions > 0)
  const skillCountText =
    rows.length > 0
      ? `${formatCount(usedSkills.length, 'skill')} used and ${formatNumber(unusedSkills.length)} unused`
      : 'No skills'
  const brokenSkills = rows.filter(({ broken }) => broken)
  const brokenText = brokenSkills.length > 0 ? ` Broken: ${brokenSkills.map(({ skill }) => skill).join(', ')}.` : ''
  const summary = `${skillCountText} in ${formatCount(total.sessions, 'session')}.${brokenText}`
  const sections: ReportSection[] = [
    {
      heading: `Skills, ${formatRange(range)}`,
      blocks: [
        { sentence: summary },
        ...(total.partial ? [{ sentence: formatPartialNote(total) }] : []),
        ...buildUsageBlocks(usedSkills, formatDay),
        ...buildFailedLoadBlocks(rows),
      ],
    },
    { heading: 'Broken skills', blocks: buildBrokenSkillBlocks(brokenSkills) },
    { heading: 'How their turns went', blocks: buildTurnBlocks(usedSkills, formatDay) },
    { heading: 'Most frequent failing calls', blocks: buildFailingCallBlocks(rows, name === undefined ? 1 : Infinity) },
    { heading: 'Example sessions', blocks: buildExampleBlocks(rows, range.zone) },
    { heading: 'Offered and never used', blocks: buildUnusedSkillBlocks(unusedSkills, range) },
  ]
  const nonEmptySections = sections.filter(({ blocks }) => blocks.length > 0)
  const hasUnpricedTokens = rows.some(
    ({ unpricedTokens, catalogEstimate }) => unpricedTokens + catalogEstimate.unpricedTokens > 0,
  )
  const notes = [
    hasUnpricedTokens ? 'A cost with ≥ leaves out tokens that have no price.' : undefined,
    rows.length > 0 ? formatPriceNote(total.priceLists.map(({ list }) => list)) : undefined,
  ].filter((note) => note !== undefined)
  if (notes.length > 0) nonEmptySections.at(-1)?.blocks.push({ sentence: notes.join(' ') })
  return nonEmptySections
}

type DayFormatter = (iso?: string) => string

function buildUsageBlocks(skills: SkillSummary[], formatDay: DayFormatter): ReportBlock[] {
  if (skills.length === 0) return []
  const decimals = getColumnDecimals(skills.map(({ cost }) => cost))
  const rows = skills.map((skill) => [
    skill.skill,
    skill.offeredSessions,
    skill.usedSessions,
    skill.byUser,
    skill.byModel,
    formatCostCell(skill.cost, skill.unpricedTokens + skill.unpricedSearches, decimals),
    formatDay(skill.lastUsedAt),
  ])
  return [
    { columns: ['Skill', 'Offered', 'Used', 'By user', 'By model', 'Cost', 'Last used'], rows, truncatable: [0] },
    { sentence: 'Offered and Used count sessions; By user and By model count loads.' },
  ]
}

function buildFailedLoadBlocks(skills: SkillSummary[]): ReportBlock[] {
  const rows = skills.filter(({ failedLoads }) => failedLoads > 0).map(({ skill, failedLoads }) => [skill, failedLoads])
  return rows.length > 0 ? [{ columns: ['Skill', 'Failed loads'], rows, truncatable: [0] }] : []
}

function buildTurnBlocks(skills: SkillSummary[], formatDay: DayFormatter): ReportBlock[] {
  if (skills.length === 0) return []
  const hasRatings = skills.some(({ thumbsUp, thumbsDown }) => thumbsUp + thumbsDown > 0)
  const toRow = (label: string, stats: SkillStats): TableCell[] => [
    label,
    stats.turns,
    formatFractionCell(stats.completedTurns, stats.endedTurns),
    formatFractionCell(stats.passingTurns, stats.checkedTurns),
    formatFractionCell(stats.warnedTurns, stats.turns),
    ...(hasRatings ? [formatFractionCell(stats.thumbsUp, stats.thumbsUp + stats.thumbsDown)] : []),
    formatCostPerTurn(stats),
  ]
  const multiVersionSkills = skills.filter(({ versions }) => versions.length > 1)
  const rows = skills.flatMap((skill) => [
    toRow(skill.skill, skill),
    ...(multiVersionSkills.includes(skill) ? skill.versions : []).map((version) =>
      toRow(
        `- ${version.version ?? 'unknown '} ${formatDay(version.firstUsedAt)}${version.confounders?.length ? ' !' : ''}`,
        version,
      ),
    ),
  ])
  const columns = ['Skill', 'Turns', 'Completed', 'Checks ok', 'Warned', ...(hasRatings ? ['Liked'] : []), 'Per turn']
  const confounderLines = multiVersionSkills.flatMap(({ skill, versions }) =>
    versions.flatMap(({ version, confounders = [] }) =>
      confounders.length > 0 ? `! With ${skill} ${version}, ${confounders.map(describeConfounder).join('; ')}.` : [],
    ),
  )
  const lines = [
    ...confounderLines,
    'Completed is out of the turns that ended; Checks ok, of those that ran checks.',
    ...(multiVersionSkills.length > 0 ? [VERSIONS_NOTE] : []),
  ]
  return [{ columns, rows, truncatable: [0] }, { lines }]
}

function formatCostPerTurn({ cost, unpricedTokens, unpricedSearches, turns }: SkillStats): TableCell {
  if (turns === 0) return EMPTY_CELL
  const amountsPerTurn = Object.entries(cost).map(([currency, amount]) => [currency, amount / turns])
  return formatCostCell(Object.fromEntries(amountsPerTurn), unpricedTokens + unpricedSearches)
}

function formatCatalogCost(skills: SkillSummary[]): string {
  const cost = new Money()
  for (const { catalogEstimate } of skills) cost.addAmounts(catalogEstimate.cost)
  const isPartial = skills.some(({ catalogEstimate }) => catalogEstimate.unpricedTokens > 0)
  return Object.keys(cost.amounts).length > 0 ? `, ${formatCost(cost.amounts, isPartial)} in all` : ''
}

/** dsh's own skills are listed separately, because a user did not install them and cannot delete them. */
function buildUnusedSkillBlocks(unusedSkills: SkillSummary[], { from }: ReportRange): ReportBlock[] {
  const skills = unusedSkills.filter(({ bundled }) => !bundled)
  const rows = skills.map(({ skill, offeredSessions, catalogEstimate: { requests, tokens, cost, unpricedTokens } }) => [
    skill,
    offeredSessions,
    requests,
    { formatted: formatCompactNumber(tokens) },
    formatCostCell(cost, unpricedTokens),
  ])
  const rangeHint =
    from === -Infinity ? '' : ' Before you delete one, see with --since all whether it was used earlier.'
  const blocks: ReportBlock[] = []
  if (skills.length > 0)
    blocks.push(
      { columns: ['Skill', 'Sessions', 'Requests', 'Est. tokens', 'Est. cost'], rows, truncatable: [0] },
      {
        sentence: `An estimate of what their catalog entries add to requests${formatCatalogCost(skills)}.${rangeHint}`,
      },
    )
  return [...blocks, ...buildBundledSkillBlocks(unusedSkills.filter(({ bundled }) => bundled))]
}

function buildBundledSkillBlocks(skills: SkillSummary[]): ReportBlock[] {
  if (skills.length === 0) return []
  const tokenCount = skills.reduce((sum, { catalogEstimate }) => sum + catalogEstimate.tokens, 0)
  const summary =
    `Bundled with dsh, and unused: ${skills.map(({ skill }) => skill).join(', ')}. ` +
    `They add an estimated ${formatCompactNumber(tokenCount)} tokens${formatCatalogCost(skills)}.`
  const rows = skills.map(({ skill }) => [skill, formatSkillRemovalPatch(skill) ?? '']).filter(([, patch]) => patch)
  if (rows.length === 0) return [{ sentence: `${summary} They are part of dsh's agent presets, and need no action.` }]
  return [
    { sentence: `${summary} To remove one of the following, add its line to the profile's cordis.patch.yml.` },
    { columns: ['Skill', 'Line'], rows },
  ]
}
