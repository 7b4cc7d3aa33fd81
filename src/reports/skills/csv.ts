// One row per skill version. Skill-level totals appear only in the skill's first row, so that columns can be summed.

import type { CsvCell } from '../../render/csv.ts'
import { describeConfounder } from '../compare/confounders.ts'
import { describeFailingCall } from './diagnosis-sections.ts'
import {
  createEmptySkillCounts,
  SKILL_COUNT_KEYS,
  type SkillSummary,
  type SkillsReport,
  type SkillVersionStats,
} from './types.ts'

const EMPTY_VERSION_STATS: SkillVersionStats = { ...createEmptySkillCounts(), cost: {} }

/** Another column here would change the index of the released columns after it. */
const CSV_COUNT_KEYS = SKILL_COUNT_KEYS.filter((key) => key !== 'unpricedSearches')

type CsvColumn<Item> = [name: string, cell: (item: Item) => CsvCell]

export function buildSkillsCsvTable({ rows }: SkillsReport): [columns: string[], rows: CsvCell[][]] {
  const usedCurrencies = rows.flatMap(({ cost, catalogEstimate }) => Object.keys({ ...cost, ...catalogEstimate.cost }))
  const currencies = [...new Set(usedCurrencies)].sort()
  const versionColumns: CsvColumn<SkillVersionStats>[] = [
    ...(['version', 'firstUsedAt', 'lastUsedAt', ...CSV_COUNT_KEYS] as const).map(
      (name): CsvColumn<SkillVersionStats> => [name, (version) => version[name]],
    ),
    ...currencies.map((currency): CsvColumn<SkillVersionStats> => [`cost${currency}`, ({ cost }) => cost[currency]]),
  ]
  const skillColumns: CsvColumn<SkillSummary>[] = [
    ['offeredSessions', ({ offeredSessions }) => offeredSessions],
    ['usedSessions', ({ usedSessions }) => usedSessions],
    ['failedLoads', ({ failedLoads }) => failedLoads],
    ['estimatedCatalogTokens', ({ catalogEstimate }) => catalogEstimate.tokens],
    ...currencies.map(
      (currency): CsvColumn<SkillSummary> => [
        `estimatedCatalogCost${currency}`,
        ({ catalogEstimate }) => catalogEstimate.cost[currency],
      ],
    ),
    ['broken', ({ broken }) => String(broken)],
    ['bundled', ({ bundled }) => String(bundled)],
    ['path', ({ path }) => path],
    ['loadError', ({ loadError }) => loadError],
    ['failingCall', ({ failingCalls: [call] }) => call && describeFailingCall(call)],
    ['failingCallUses', ({ failingCalls: [call] }) => call?.uses],
    ['exampleSessions', ({ examples }) => examples?.map(({ sessionId }) => sessionId).join(' ')],
  ]
  return [
    ['skill', ...[...versionColumns, ...skillColumns].map(([name]) => name), 'confounders'],
    rows.flatMap((skill) =>
      (skill.versions.length > 0 ? skill.versions : [EMPTY_VERSION_STATS]).map((version, index) => [
        skill.skill,
        ...versionColumns.map(([, getCell]) => getCell(version)),
        ...skillColumns.map(([, getCell]) => (index === 0 ? getCell(skill) : undefined)),
        version.confounders?.map(describeConfounder).join('; '),
      ]),
    ),
  ]
}
