import { readFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { parse } from 'yaml'
import { LIVE_RULES, REPORT_RULES } from '../../../src/audit/rules/index.ts'
import { auditSchema } from '../../../src/audit/settings.ts'
import { createSingleTurnSession, runAudit } from './helpers.ts'

const page = readFileSync(new URL('../../../docs/audit.md', import.meta.url), 'utf8')

it('documents every rule', () => {
  const documented = [...page.matchAll(/^\| `([a-z-]+)` +\| (?:info|warning)/gm)].map(([, id]) => id)
  expect(documented).toEqual([...LIVE_RULES, ...REPORT_RULES].map(({ id }) => id))
})

it('documents every default in a valid sample config', () => {
  const { audit } = parse(/```yaml\n(.*?)```/s.exec(page)[1])[0].config
  expect({ ...audit, checks: [] }).toEqual(auditSchema({}))
  const session = createSingleTurnSession((s) => s.bash('./scripts/verify.sh'))
  expect(runAudit(session, audit).runs).toMatchObject([
    { kind: 'test', outcome: 'passed' },
    { kind: 'lint', outcome: 'passed' },
  ])
})
