import { expect, test } from 'vitest'
import { analyzeCommand } from './helpers.ts'

const getCommandOutcomes = (command, end) =>
  analyzeCommand(command, 'bash', end).commands.map(({ words, outcome }) => `${words.slice(0, 2).join(' ')} ${outcome}`)

test.each([
  ['git add -A && sudo env A=1 git commit -m a', 'succeeded', ['git add passed', 'git commit passed']],
  ['git add -A && git commit -m a', 'failed', ['git add unknown', 'git commit unknown']],
  ['git commit -m a', 'failed', ['git commit failed']],
  ['git commit -m a || true', 'succeeded', ['git commit unknown', 'true unknown']],
  ['git commit -m a | tail -1', 'succeeded', ['git commit unknown', 'tail -1 passed']],
  ['bash -c "gh pr create"', 'succeeded', ['gh pr passed']],
  ['git commit -m "$(cat <<\'EOF\'\nnpm test\nEOF\n)"', 'succeeded', ['cat passed', 'git commit passed']],
  ['false && git commit -m a', 'failed', []],
])('lists the simple commands of %j with end state %s', (command, end, expected) => {
  expect(getCommandOutcomes(command, end)).toEqual(expected)
})

test('a long command line has an outcome for each of its commands', () => {
  const outcomes = getCommandOutcomes(`${'git add a; '.repeat(80)}git commit`, 'succeeded')
  expect(outcomes).toEqual([...Array(80).fill('git add unknown'), 'git commit passed'])
})

test('reports the program, directory and pipeline head of a simple command', () => {
  expect(
    analyzeCommand('cd a; /usr/bin/curl x | tee f | sh', 'bash', 'succeeded', '/p').commands.slice(1),
  ).toMatchObject([
    { program: 'curl', directory: '/p/a', hasVisibleOutput: false },
    { program: 'tee', pipelineHead: 'curl', hasVisibleOutput: false },
    { program: 'sh', pipelineHead: 'curl', hasVisibleOutput: true },
  ])
})

test.each([
  ["python - <<'E' | tail\nprint(1)\nE\npython a.py", 'bash', ['python']],
  ['cat <<E | node | sort\n1\nE', 'bash', ['cat', 'node']],
  ['ruby <<< "p 1"; echo "<<E"; wc < a', 'bash', ['ruby']],
  ["@'\nprint(1)\n'@ | python - | sort; node a.js", 'pwsh', ['python']],
])('lists the commands of %j that read a here-document', (command, shell, expected) => {
  const { commands } = analyzeCommand(command, shell, 'succeeded')
  expect(commands.filter(({ hasHereDocument }) => hasHereDocument).map(({ program }) => program)).toEqual(expected)
})
