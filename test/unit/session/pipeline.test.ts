import { expect, test } from 'vitest'
import { parseEvent, parseSessionHeader } from '../../../src/dsh/adapter.ts'
import { createPricer } from '../../../src/pricing/index.ts'
import { createSessionPipeline } from '../../../src/session/pipeline.ts'
import { createShellCommandStage } from '../../../src/session/shell-commands.ts'
import { createCommandAnalyzer } from '../../../src/shell/index.ts'
import { createSessionBuilder } from '../session-builder.ts'

const SETTINGS = { audit: { shellTools: ['bash'], checks: [] }, price: createPricer() }

function runPipeline(subscribers, options?, { header, events } = createSessionBuilder().startTurn()) {
  const session = createSessionPipeline(subscribers, SETTINGS, options).openSession(parseSessionHeader(header))
  for (const event of events) session.pushEvent(parseEvent(event))
  session.close()
}

const createRecorder = (calls) => () => ({
  onActivity: ({ type }) => calls.push(type),
  onClosing: () => calls.push('closing'),
  onClosed: () => calls.push('closed'),
})

test('an emitted activity reaches only the later subscribers, before the activity that caused it', () => {
  const [earlierCalls, laterCalls] = [[], []]
  const emitter = (_, emit) => ({ onActivity: ({ type }) => type === 'turn-ended' && emit({ type: 'finding-raised' }) })
  runPipeline([createRecorder(earlierCalls), emitter, createRecorder(laterCalls)])
  expect(laterCalls.slice(-4)).toEqual(['closing', 'finding-raised', 'turn-ended', 'closed'])
  expect(earlierCalls).toEqual(laterCalls.filter((call) => call !== 'finding-raised'))
})

test("a subscriber's error goes to onError and affects no other subscriber; without onError it is thrown", () => {
  const [earlierCalls, laterCalls, errors] = [[], [], []]
  const failing = () => ({ onActivity: ({ type }) => type === 'turn-started' && expect.fail('broken') })
  runPipeline([createRecorder(earlierCalls), failing, createRecorder(laterCalls)], {
    onError: (error) => errors.push(error.message),
  })
  expect([errors, laterCalls]).toEqual([['broken'], earlierCalls])
  expect(() => runPipeline([failing])).toThrow('broken')
})

test('a prepared or repeated command has the analysis of its own shell, directory and result', () => {
  const command = 'npm test | tail; ./a\\ b'
  const analyzeCalls = (getAnalyzer) =>
    [
      ['bash', '/a', 'Tests: 1 failed, 1 total\n'],
      ['bash', '/b', ''],
      ['pwsh', '/b', ''],
    ].map(([shell, directory, stdout]) => {
      const readOutput = () => ({ stdout, stderr: '', isComplete: true })
      return JSON.stringify(getAnalyzer()(command, shell, 'succeeded', directory, readOutput))
    })
  const sharedAnalyzer = createCommandAnalyzer([])
  // The step count is lower if an earlier test in this process has done the warm-up.
  expect(Array.from(sharedAnalyzer.prepare(command, 'bash')).length).toBeGreaterThan(2)
  const expected = analyzeCalls(() => createCommandAnalyzer([]))
  expect(new Set(expected).size).toBe(3)
  expect(analyzeCalls(() => sharedAnalyzer)).toEqual(expected)
})

test('offers a preparation for each shell call that has a command', () => {
  const preparations = []
  const builder = createSessionBuilder().turn((s) =>
    s.step((s) => s.reply().tool('bash', { command: 'ls' }).tool('bash', {}).tool('read', { command: 'ls' })),
  )
  runPipeline([], { addPreparation: (steps) => preparations.push(steps) }, builder)
  expect(preparations).toHaveLength(1)
})

test('a shell call is analyzed once, and only when a subscriber reads its analysis', () => {
  const analyzedCommands = []
  const stage = createShellCommandStage({ cwd: '/project' }, ['bash'], (command, ...rest) => {
    analyzedCommands.push(command)
    return createCommandAnalyzer([])(command, ...rest)
  })
  const calls = []
  const collectCalls = () => ({ onActivity: ({ type, call }) => type === 'tool-ended' && calls.push(call) })
  const builder = createSessionBuilder().turn((s) =>
    s.step((s) => s.reply().tool('bash', { command: 'npm test', workdir: 'api' })),
  )
  runPipeline([() => stage, collectCalls], {}, builder)

  const [{ shellCommand }] = calls
  expect([shellCommand.text, shellCommand.directory, analyzedCommands]).toEqual(['npm test', '/project/api', []])
  expect(shellCommand.analysis.checks).toMatchObject([{ kind: 'test', outcome: 'passed' }])
  expect(shellCommand.analysis.commands).toMatchObject([{ program: 'npm' }])
  expect(analyzedCommands).toEqual(['npm test'])
})
