import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, it } from 'vitest'
import manifest from '../../../package.json' with { type: 'json' }
import { buildCli } from '../../support/package.ts'
import { createTempDirectory, writeSessionLog } from '../../unit/store/files.ts'
import { createShellTurn } from '../../unit/store/records.ts'
import { createCliEnv, runCli } from './run-cli.ts'

it('prints the version, the command list and help for each command', async () => {
  const home = createTempDirectory()
  expect(await runCli(home, '--version')).toMatchObject({ code: 0, stdout: `${manifest.version}\n` })
  const names = [...(await runCli(home, '--help')).stdout.matchAll(/^ {2}([a-z]+) {2}/gm)].map(([, name]) => name)
  expect(names.sort()).toEqual([
    'assets',
    'audit',
    'backfill',
    'compare',
    'doctor',
    'flush',
    'forget',
    'savings',
    'sessions',
    'skills',
    'tools',
    'top',
    'turns',
    'usage',
  ])
  for (const name of names) {
    const stdout = expect.stringMatching(`^Usage: dsh-exporter ${name}`)
    expect(await runCli(home, name, '-h')).toMatchObject({ code: 0, stdout })
  }
})

it.each([
  [['constructor'], /"constructor" is not a command; choose from .*audit/],
  [['audit', '--formt', 'json'], /Unknown option '--formt'.*see dsh-exporter audit --help/s],
  [['audit', '--format'], /'--format <value>' argument missing/],
  [['audit', '--format', 'xml'], /--format must be one of text, markdown, json, html, not "xml"/],
  [['audit', '--fail-on', 'error'], /--fail-on must be one of info, warning/],
  [['audit', 'a', 'b'], /one session at a time/],
  [['audit', ''], /id is empty/],
  [['audit', '\u001b[2J'], /begins with " \[2J"/],
  [['assets'], /one output directory/],
])('rejects %j with a plain error message', async (args, message) => {
  const { code, stdout, stderr } = await runCli(createTempDirectory(), ...args)
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' })
  expect(stderr).toMatch(message)
  expect(stderr).toMatch(/^(dsh-exporter: \P{Cc}+\n){1,2}$/u)
})

it('keeps its exit code and prints no error when stdout is closed', async () => {
  const home = createTempDirectory()
  writeSessionLog(home, 'session-a', { records: createShellTurn(['ls', 'ls', 'ls']) })
  const child = spawn(process.execPath, [await buildCli(), 'audit', '--fail-on', 'warning'], {
    env: createCliEnv(home),
  })
  child.stdout.destroy()
  const [stderr, [code]] = await Promise.all([child.stderr.toArray(), once(child, 'close')])
  expect({ code, stderr: stderr.join('') }).toEqual({ code: 1, stderr: '' })
})
