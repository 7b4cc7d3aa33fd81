// V8 compiles each function and regular expression on first use, which makes a process's first analysis take tens of
// milliseconds. These generators cause that compilation in short steps. Each step runs once in a process.

import { loadOutputAnalysis } from './load-output-analysis.ts'
import type { ParsedCheck } from './scope.ts'
import type { CommandAnalysis, ShellKind } from './types.ts'

interface Analyzer {
  analyzeCommand(command: string, shell: ShellKind): CommandAnalysis['resolveResult']
}

type Sample = [command: string, stdout?: string]

/** Each sample uses a few more parts of the analyzer than the previous ones. */
const COMMON_SAMPLES: Sample[] = [
  [''],
  ['a'],
  ['cd a'],
  ['git status && cat "a" | head -1 >b'],
  ['npm test'],
  ['python a.py'],
]

const PENDING_PARSER_SAMPLES: Record<ShellKind, Sample[]> = {
  bash: [...COMMON_SAMPLES, ['for a in $(ls); do echo "$a"; done']],
  pwsh: [...COMMON_SAMPLES],
}

/** V8 compiles a pattern to native code for a subject of 1,000 characters, separately for one-byte and two-byte text. */
const SUBJECTS = ['#', '✓'].map((character) => character.repeat(1000))

const PENDING_OUTPUT_SAMPLES: Sample[] = [
  ['tsc', 'a'],
  ['pytest', 'a'],
  ...SUBJECTS.map((subject): Sample => ['pytest | tail; echo $?', subject]),
  ...SUBJECTS.flatMap((subject) =>
    ['1 failed in 1s', 'no test'].map((line): Sample => ['npm test; echo $?', `${subject}\n${line}\n0`]),
  ),
  ['echo a; pytest | tee b; echo a; pytest | tail -1', 'a\n1 failed in 1s\na\n1 passed in 1s'],
  ['a | tail; echo a', 'error'],
  ['a > a.log; tail a.log', '1 failed in 1s'],
]

function* analyzeSamples(samples: Sample[], analyzer: Analyzer, shell: ShellKind): Generator<void> {
  for (let sample = samples.shift(); sample; sample = samples.shift()) {
    const [command, stdout] = sample
    const readOutput = stdout ? () => ({ stdout: `${stdout}\n`, stderr: '', isComplete: true }) : undefined
    analyzer.analyzeCommand(command, shell)('failed', readOutput)
    yield
  }
}

export const warmUpParser = (analyzer: Analyzer, shell: ShellKind) =>
  analyzeSamples(PENDING_PARSER_SAMPLES[shell], analyzer, shell)

const compiledRunners = new Set<object>()

export function* warmUpOutputAnalysis(
  analyzer: Analyzer,
  checks: ParsedCheck[],
  hasPossibleCheck: boolean,
): Generator<void> {
  const { getToolRunners, RUNNERS, TASK_RUNNERS } = loadOutputAnalysis()
  yield
  const toolRunners = checks.map(getToolRunners)
  // A script has no runners of its own, and may run any tool.
  const sharedRunners = !hasPossibleCheck && toolRunners.every(({ length }) => length > 0) ? TASK_RUNNERS : RUNNERS
  for (const runner of sharedRunners.concat(...toolRunners)) {
    if (compiledRunners.has(runner)) continue
    compiledRunners.add(runner)
    for (const pattern of [...runner.failed, ...(runner.passed ?? [])])
      for (const subject of SUBJECTS) subject.search(pattern)
    yield
  }
  yield* analyzeSamples(PENDING_OUTPUT_SAMPLES, analyzer, 'bash')
}
