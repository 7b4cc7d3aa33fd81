// Determines which commands can have produced a line of the output, directly or through a file that the call prints.

import type { ShellOutput } from '../../dsh/shell-result.ts'
import { resolvePath } from '../paths.ts'
import type { ParsedCommand } from '../scope.ts'
import type { EchoMatcher } from './echoes.ts'
import { splitNormalizedLines } from './lines.ts'
import { createRangeFinder, getPrefixSums } from './ranges.ts'
import { canPrintStoredText, getOutputFiles, mayHoldCheckOutput } from './view.ts'

export interface SourcedOutput {
  /** The normalized lines of stdout and then stderr, without those that an `echo` may have printed. */
  text: string
  /** The offset in `text` at which stderr starts. */
  stderrOffset: number
  /** Returns the commands that can have produced the line at `offset` in `text`. */
  findSources(offset: number): ParsedCommand[]
}

const MAX_VIEWER_WORDS = 10

/** Returns the producers of the files that match `pattern`, in which a wildcard or a variable matches any text. */
function findFileProducers(pattern: string, fileProducers: ReadonlyMap<string, ParsedCommand[]>): ParsedCommand[] {
  const [prefix = '', ...rest] = pattern.split(/\*|\$\{?\w+\}?/)
  const suffix = rest.at(-1)
  if (suffix === undefined) return fileProducers.get(pattern) ?? []
  return [...fileProducers].flatMap(([path, list]) => (path.startsWith(prefix) && path.endsWith(suffix) ? list : []))
}

/** Returns, for each command that prints to the tool result, the commands that produce that text. */
function findProducers(commands: readonly ParsedCommand[]): Map<ParsedCommand, ParsedCommand[]> {
  const producers = new Map<ParsedCommand, ParsedCommand[]>()
  const pipedProducers = new Map<ParsedCommand, ParsedCommand[]>()
  const fileProducers = new Map<string, ParsedCommand[]>()
  for (const command of commands) {
    const { words, directory, stdoutTarget } = command
    const files = canPrintStoredText(command) ? words.slice(1, MAX_VIEWER_WORDS).filter(mayHoldCheckOutput) : []
    const writers = files.map((file) => findFileProducers(resolvePath(directory, file), fileProducers))
    const printsOnlyNewFiles = writers.length > 0 && writers.every(({ length }) => length > 0)
    const sources = [
      ...new Set([...(pipedProducers.get(command) ?? []), ...(printsOnlyNewFiles ? writers.flat() : [command])]),
    ]
    for (const file of getOutputFiles(command)) fileProducers.set(file, sources)
    if (!stdoutTarget) producers.set(command, sources)
    else if ('program' in stdoutTarget)
      pipedProducers.set(stdoutTarget, [...(pipedProducers.get(stdoutTarget) ?? []), ...sources])
    else if (stdoutTarget.appends) fileProducers.get(resolvePath(directory, stdoutTarget.file))?.push(...sources)
  }
  return producers
}

export function createSourcedOutput(
  { stdout, stderr, isComplete }: ShellOutput,
  commands: readonly ParsedCommand[],
  echoes: readonly EchoMatcher[],
): SourcedOutput {
  const stdoutLines = splitNormalizedLines(stdout)
  const lineTexts = [...stdoutLines, ...splitNormalizedLines(stderr)].map((segments) =>
    segments.map((segment) => (echoes.some((echo) => echo.matchesLine(segment)) ? '' : `${segment}\n`)).join(''),
  )
  const lineOffsets = getPrefixSums(lineTexts.map(({ length }) => length))
  let sourcesByRange: { start: number; end: number; sources: ParsedCommand[] }[] | undefined

  function listRanges() {
    const findRange = createRangeFinder(commands, echoes, stdoutLines, isComplete)
    return Array.from(findProducers(commands), ([printer, sources]) => {
      const index = commands.indexOf(printer)
      const { start, end } = findRange(index, index)
      return { start, end, sources }
    })
  }

  return {
    text: lineTexts.join(''),
    stderrOffset: lineOffsets[stdoutLines.length] ?? 0,
    findSources(offset) {
      const lineIndex = lineOffsets.findLastIndex((start) => start <= offset)
      const isStderr = lineIndex >= stdoutLines.length
      sourcesByRange ??= listRanges()
      const ranges = sourcesByRange.filter(({ start, end }) => isStderr || (start <= lineIndex && lineIndex < end))
      return [...new Set(ranges.flatMap(({ sources }) => sources))]
    },
  }
}
