// Skills that were in the catalog, and that were never loaded. A user cannot edit the skills that are bundled with dsh.

import { isBundledSkill } from '../../../dsh/bundled-skills.ts'
import { UNUSED_SKILLS_ADVICE } from '../../../dsh/cost-advice.ts'
import { selectRollup } from '../../../index/rollup.ts'
import { requestsRollup } from '../../../index/rollups.ts'
import { IN_RANGE } from '../../../index/sql.ts'
import { parseCatalogEntries } from '../../../index/tables/skill-catalogs.ts'
import { formatCompactNumber, formatCount } from '../../../util/format.ts'
import { getOrCreate } from '../../../util/maps.ts'
import { isStillOffered, removeShare, type SavingsContext, type SavingsRule } from '../rule.ts'

/** Most tasks need no particular skill, so fewer sessions do not show that a skill is unused. */
const MIN_SESSION_COUNT = 10
const MAX_LISTED_SKILLS = 20

const selectCatalogs = ({ range }: SavingsContext) => `
  SELECT tree, tree || ' ' || session || ' ' || catalog AS key, entries, lastTime
  FROM (
    SELECT tree, session, catalog, max(lastTime) AS lastTime FROM ${selectRollup(requestsRollup, range)}
    GROUP BY tree, session, catalog
  ) JOIN skill_catalogs USING (tree, session, catalog)`

const selectUsedSkills = ({ range }: SavingsContext) =>
  `SELECT skill FROM skill_loads WHERE ${IN_RANGE} UNION SELECT skill FROM ${selectRollup(requestsRollup, range)}`

export function createUnusedSkillsRule(context: SavingsContext): SavingsRule {
  const usedSkills = new Set(
    context.index.query<{ skill?: string }>(selectUsedSkills(context)).map(({ skill }) => skill),
  )
  const rows = context.index.query<{ tree: number; key: string; entries: string; lastTime: number }>(
    selectCatalogs(context),
  )
  const catalogs = Array.from(
    Map.groupBy(rows, ({ entries }) => entries),
    ([entries, uses]) => ({ skills: parseCatalogEntries(entries), uses }),
  )
  const offersBySkill = new Map<string, { trees: Set<number>; lastTime: number }>()
  for (const { skills, uses } of catalogs) {
    for (const { name } of skills.filter(({ name }) => !usedSkills.has(name) && !isBundledSkill(name))) {
      const offers = getOrCreate(offersBySkill, name, () => ({ trees: new Set<number>(), lastTime: 0 }))
      for (const { tree, lastTime } of uses) {
        if (offers.trees.size < MIN_SESSION_COUNT) offers.trees.add(tree)
        offers.lastTime = Math.max(offers.lastTime, lastTime)
      }
    }
  }
  for (const [name, { trees, lastTime }] of offersBySkill)
    if (trees.size < MIN_SESSION_COUNT || !isStillOffered(lastTime, context)) offersBySkill.delete(name)

  const names = [...offersBySkill.keys()].sort()
  const sumTokens = (skills: { tokens: number }[]) => skills.reduce((sum, { tokens }) => sum + tokens, 0)
  const unusedFractions = new Map(
    catalogs.flatMap(({ skills, uses }) => {
      const fraction = sumTokens(skills.filter(({ name }) => offersBySkill.has(name))) / sumTokens(skills)
      return uses.map(({ key }) => [key, fraction] as const)
    }),
  )
  return {
    kind: 'unused_skills',
    inputs: names,
    onRequest(request, recordSaving) {
      const fraction = unusedFractions.get(`${request.tree} ${request.session} ${request.catalog}`)
      const share = request.shares.find(([id]) => request.sources[id]?.part === 'entries')
      if (fraction && share) recordSaving('', ...removeShare(request, share, fraction))
    },
    describeAction(_, { requests, sessions, tokens }) {
      const omittedCount = names.length - MAX_LISTED_SKILLS
      const suffix = omittedCount > 0 ? ` and ${omittedCount} more that "dsh-exporter skills" lists` : ''
      return {
        action: `Hide ${formatCount(names.length, 'unused skill')} from the model`,
        evidence:
          `Never loaded in ${formatCount(sessions, 'session')}, at ${formatCompactNumber(Math.round(tokens / requests))} ` +
          `tokens a request: ${names.slice(0, MAX_LISTED_SKILLS).join(', ')}${suffix}.`,
        change: UNUSED_SKILLS_ADVICE,
      }
    },
  }
}
