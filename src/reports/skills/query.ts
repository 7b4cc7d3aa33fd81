// Queries the index for the skills report.

import { selectRollup } from '../../index/rollup.ts'
import { requestsRollup } from '../../index/rollups.ts'
import type { SessionIndex } from '../../index/session-index.ts'
import { IN_RANGE, sumColumns, sumMoney } from '../../index/sql.ts'
import type { TimeRange } from '../../util/calendar.ts'
import { queryReportMetadata } from '../metadata.ts'
import { type CatalogUsage, SkillsReportAccumulator, type SkillVersionUsage } from './totals.ts'
import type { SkillsReport } from './types.ts'

/** Deleted sessions are excluded, because they have costs but no loads or turns. */
const IS_NOT_DELETED = 'tree NOT IN (SELECT tree FROM sessions WHERE isDeleted)'

const VERSION_COLUMNS = 'tree, skill, skillVersion, min(time) AS firstUsedAt, max(time) AS lastUsedAt'

/** Each query returns some of the counts of each skill version in each tree. */
const listVersionQueries = (range: TimeRange) => [
  `SELECT ${VERSION_COLUMNS}, total(loadedBy = 'user') AS byUser, total(loadedBy = 'model') AS byModel
  FROM skill_loads WHERE ${IN_RANGE} AND isKnown AND (loadedBy = 'user' OR outcome = 'completed')
  GROUP BY tree, skill, skillVersion`,

  `SELECT tree, skill, skillVersion, min(firstTime) AS firstUsedAt, max(lastTime) AS lastUsedAt, currency,
    ${sumMoney('cost')} AS cost, ${sumColumns(['unpricedTokens'])},
    total(iif(currency IS NULL, searchCount, 0)) AS unpricedSearches,
    total(inputTokens) + total(cacheReadTokens) + total(cacheWriteTokens) + total(outputTokens) AS tokens
  FROM ${selectRollup(requestsRollup, range)}
  WHERE ${IS_NOT_DELETED} AND skill NOT NULL AND (inputTokens NOT NULL OR searchCount NOT NULL)
  GROUP BY tree, skill, skillVersion, currency`,

  `SELECT ${VERSION_COLUMNS}, count(*) AS turns, total(errorType IS NOT 'unobserved') AS endedTurns,
    total(errorType IS NULL) AS completedTurns, count(checkOutcome) AS checkedTurns,
    total(checkOutcome = 'passed') AS passingTurns, total(hasWarning) AS warnedTurns,
    ${sumColumns(['thumbsUp', 'thumbsDown'])}
  FROM turn_skills
    JOIN (SELECT tree, session, turn, time, errorType, thumbsUp, thumbsDown FROM turns) USING (tree, session, turn, time)
    JOIN turn_outcomes USING (tree, session, turn, time)
  WHERE ${IN_RANGE} GROUP BY tree, skill, skillVersion`,
]

const FAILED_LOADS = `
  SELECT skill, count(*) AS count FROM skill_loads
  WHERE ${IN_RANGE} AND isKnown AND loadedBy = 'model' AND outcome = 'failed' GROUP BY skill`

const selectCatalogUsage = (range: TimeRange) => `
  SELECT tree, entries, currency, catalogRate, requests
  FROM (
    SELECT tree, session, catalog, currency, catalogRate, total(rowCount) AS requests
    FROM ${selectRollup(requestsRollup, range)} WHERE catalog NOT NULL GROUP BY tree, session, catalog, currency, catalogRate
  ) JOIN skill_catalogs USING (tree, session, catalog)`

const SESSION_COUNT = `
  SELECT count(*) AS count FROM (SELECT DISTINCT tree FROM sessions WHERE NOT isDeleted) AS trees
  WHERE EXISTS (SELECT 1 FROM turns WHERE tree = trees.tree AND ${IN_RANGE})
    OR EXISTS (SELECT 1 FROM requests WHERE tree = trees.tree AND ${IN_RANGE} AND inputTokens NOT NULL AND step NOT NULL)`

/** Returns the usage of every skill, or only of the skill `name`. */
export function querySkills(index: SessionIndex, range: TimeRange, name?: string): SkillsReport {
  const accumulator = new SkillsReportAccumulator()
  for (const sql of listVersionQueries(range))
    for (const versionUsage of index.query<SkillVersionUsage>(sql)) accumulator.addVersionUsage(versionUsage)
  for (const { skill, count } of index.query<{ skill: string; count: number }>(FAILED_LOADS))
    accumulator.addFailedLoads(skill, count)
  accumulator.addCatalogUsage(index.query<CatalogUsage>(selectCatalogUsage(range)))
  const { rows, total } = accumulator.buildTotals(name)
  const sessions = index.query<{ count: number }>(SESSION_COUNT)[0]?.count ?? 0
  return {
    schemaVersion: 1,
    rows,
    total: { sessions, ...total, ...queryReportMetadata(index, range, IS_NOT_DELETED) },
  }
}
