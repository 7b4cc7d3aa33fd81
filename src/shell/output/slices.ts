// Divides the output of a command line among its checks.

import type { ShellOutput } from '../../dsh/shell-result.ts'
import type { ParsedCommand } from '../scope.ts'
import type { EchoMatcher } from './echoes.ts'
import { createNormalizedOutput, type NormalizedOutput, splitNormalizedLines } from './lines.ts'
import { createRangeFinder, hasOverlap } from './ranges.ts'
import type { CheckOutputContext } from './summary.ts'
import { canMimicCheckOutput, canMimicFailure, findFileReader } from './view.ts'

export interface OutputSlice {
  /** The stdout lines that the check can have printed, and all of stderr. */
  output: NormalizedOutput
  /** The stdout lines that no other command can have printed. */
  exclusiveText: string
  /** Returns whether the command at `index` can have printed part of `output`. */
  overlaps(index: number): boolean
  /** The other checks that can have printed part of `output`. */
  otherChecks: CheckOutputContext[]
  /** Part of `output` may be text that only resembles a check's, such as an old log. */
  hasMimic: boolean
  /** That text may include the failure of another run. */
  hasFailureMimic: boolean
}

/** Returns, for each command, the index of the last command that its output passes through. */
function findLastConsumerIndexes(commands: readonly ParsedCommand[], checks: readonly CheckOutputContext[]): number[] {
  const lastIndexes = new Map<ParsedCommand['stdoutTarget'], number>()
  for (const [index, command] of [...commands.entries()].reverse()) {
    const consumer =
      checks.find((context) => context.command === command)?.downstreamCommands.at(-1) ??
      findFileReader(command, commands) ??
      command.stdoutTarget
    lastIndexes.set(command, lastIndexes.get(consumer) ?? index)
  }
  return [...lastIndexes.values()].reverse()
}

export function sliceOutput(
  shellOutput: ShellOutput,
  commands: readonly ParsedCommand[],
  checks: readonly CheckOutputContext[],
  echoes: readonly EchoMatcher[],
): { stdoutLines: string[]; slices: Map<CheckOutputContext, OutputSlice> } {
  const { isComplete } = shellOutput
  const [stdout, stderr] = [splitNormalizedLines(shellOutput.stdout), splitNormalizedLines(shellOutput.stderr)]
  const echoedLines = new Set(
    [...stdout, ...stderr].flat().filter((line) => echoes.some((echo) => echo.matchesLine(line))),
  )
  const findRange = createRangeFinder(commands, echoes, stdout, isComplete)
  const ranges = findLastConsumerIndexes(commands, checks).map((lastIndex, index) => findRange(index, lastIndex))
  const checkConsumers = new Set(checks.flatMap(({ downstreamCommands }) => downstreamCommands))
  const isMimic = (command: ParsedCommand) => !checkConsumers.has(command) && canMimicCheckOutput(command)

  function createSlice(context: CheckOutputContext): OutputSlice {
    const range = ranges[context.index] ?? { start: 0, end: 0 }
    const overlaps = (index: number) => stderr.length > 0 || hasOverlap(range, ranges[index] ?? range)
    const ownCommands = new Set([context.command, ...context.downstreamCommands])
    const isShared = new Uint8Array(stdout.length)
    for (const [index, command] of commands.entries()) {
      if (!ownCommands.has(command) && command.program !== 'echo' && command.program !== 'cd')
        isShared.fill(1, ranges[index]?.start, ranges[index]?.end)
    }
    const lines = stdout.slice(range.start, range.end)
    const exclusiveLines = lines.filter((_, offset) => !isShared[range.start + offset])
    const mimics = commands.filter((command, index) => overlaps(index) && isMimic(command))
    return {
      output: createNormalizedOutput(lines, stderr, isComplete || range.start > 0, echoedLines),
      exclusiveText: createNormalizedOutput(exclusiveLines, [], false, echoedLines).stdout.text,
      overlaps,
      otherChecks: checks.filter((other) => other !== context && overlaps(other.index)),
      hasMimic: mimics.length > 0,
      hasFailureMimic: mimics.some(canMimicFailure),
    }
  }

  return { stdoutLines: stdout.flat(), slices: new Map(checks.map((context) => [context, createSlice(context)])) }
}
