// Tests `npm run demo` from startup to Ctrl-C, and the totals of the traffic that it generates.
import { readdir } from 'node:fs/promises'
import { expect, test } from 'vitest'
import { runAllTasks, startDemoDsh, TOTALS, UNUSED_SKILLS } from '../../scripts/demo/traffic.ts'
import { isRunning, ROOT } from '../../scripts/toolchain/cache.js'
import { isBundledSkill } from '../../src/dsh/bundled-skills.ts'
import { createTempDirectory, registerCleanup } from '../support/cleanup.ts'
import { isDshAtLeast } from '../support/dsh-version.ts'
import { isUrlHealthy } from '../support/network.ts'
import { assertSucceeded, runProcess, startProcess } from '../support/process.ts'

test('one round of demo traffic produces the documented totals', async () => {
  const { web } = await startDemoDsh()
  await runAllTasks(web)
  const metrics = await web.scrape()
  for (const { metric, by, values } of TOTALS) {
    const rounded = Object.entries(metrics.by(metric, by)).map(([key, value]) => [key, Number(value.toFixed(9))])
    expect.soft(Object.fromEntries(rounded), metric).toEqual(values)
  }
})

test('the demo prints its URLs, metrics, reports and a critical alert, and cleans up on Ctrl-C', async () => {
  const tempDirectory = createTempDirectory()
  const { TEST_RUN_DIR: _runDirectory, DEEPSEEK_API_KEY: _apiKey, ...env } = process.env
  // Start a separate process group, because a terminal sends SIGINT to the whole group.
  const demo = startProcess('npm', ['run', 'demo'], {
    cwd: ROOT,
    env: { ...env, TMPDIR: tempDirectory },
    detached: true,
  })
  const processGroup = -Number(demo.pid)
  registerCleanup(() => isRunning(processGroup) && process.kill(processGroup, 'SIGKILL'))

  const alertLine = 'Alert to "page": DshModelKeyRejected is firing.'
  await demo.waitFor(
    'the critical alert',
    () => demo.stdout.includes(alertLine) && demo.stdout.includes(' top --url '),
    240_000,
  )
  expect(demo.stdout).toMatch(/deepseek-v4-flash +68,000\n/)
  expect(demo.stdout).toMatch(/duplicate-tool-call +1\n/)
  const unusedSkillsSection = /Skills never used\n(.*)\n {2}Input/s.exec(demo.stdout)?.[1]
  expect(unusedSkillsSection?.match(/[a-z-]+/g)?.filter((name) => !isBundledSkill(name))).toEqual(UNUSED_SKILLS)
  expect(demo.stdout).toMatch(/Usage by model.*deepseek-v4-flash +19 .*Skills.*translate-docs/s)
  const topCommand = /^ {2}DSH_HOME=.*/m.exec(demo.stdout)[0]
  expect(assertSucceeded(await runProcess('sh', ['-c', topCommand])).stdout).toContain('duplicate-tool-call')
  const [entryUrl, ...urls] = demo.stdout.match(/(?<= {2})http:\S+/g)
  // From 0.4, the URL signs a browser in and redirects to the page, which a build from source may lack.
  const { status, headers } = await fetch(entryUrl, { redirect: 'manual' })
  expect([status, headers.has('set-cookie')]).toEqual(isDshAtLeast('0.4') ? [303, true] : [200, false])
  // Debian's Prometheus 3 serves no root page unless it is installed as a package.
  const prometheus = /Prometheus +(http\S+)/.exec(demo.stdout)?.[1]
  const checkUrls = () => Promise.all(urls.map((url) => isUrlHealthy(url === prometheus ? `${url}/-/ready` : url)))
  expect(await checkUrls()).toEqual(Array(5).fill(true))

  process.kill(processGroup, 'SIGINT')
  const { stdout, stderr } = await demo.exited
  expect(stdout).toMatch(/Stopped\.\n$/)
  expect(stderr).not.toMatch(/error|failed/i)
  await expect.poll(() => isRunning(processGroup)).toBe(false)
  expect(await checkUrls()).toEqual(Array(5).fill(false))
  expect((await readdir(tempDirectory)).filter((name) => name !== 'node-compile-cache')).toEqual([])
})
