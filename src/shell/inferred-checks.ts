// Completes the checks of a command line with the runs and failures that only its arguments or its output suggest.

import { buildFullRunIdentity, getCheckCoverage } from './coverage.ts'
import type { StatusAnalysis, StatusEnd } from './exit-status.ts'
import { MAX_ATTRIBUTED_COMMANDS } from './limits.ts'
import { loadOutputAnalysis } from './load-output-analysis.ts'
import type { Attribution, OutputAttribution } from './output/attribution.ts'
import { FAILURE_WORDS, PASS_WORDS } from './output/result-words.ts'
import { getDownstreamCommands, getOutputVisibility } from './output/view.ts'
import { normalizePath } from './paths.ts'
import type { ParsedCheck, ParsedCommand } from './scope.ts'
import type { CommandOutcome, ShellOutputProvider } from './types.ts'

/** A longer command is rarely repeated exactly, so its other words would only split the history of its runs. */
const MAX_IDENTITY_WORDS = 4

export interface CheckInference {
  /** For a command that is not a recognized check, the check that it ran, with its words and directory. */
  inferredCommand?: ParsedCommand
  /** `shared-failure`: this command or another one with the same evidence failed. */
  evidence?: 'failure' | 'shared-failure' | 'no-failure'
  failedTests?: string[]
}

function createInferredCheck(
  { words, possibleCheck, program }: ParsedCommand,
  { kind, tools }: Attribution,
): ParsedCheck {
  const nameWords = possibleCheck?.isHook ? [program, 'hook'] : words.slice(0, MAX_IDENTITY_WORDS)
  const identity = nameWords.map(normalizePath).join(' ')
  return {
    kind,
    identity,
    tool: identity,
    conclusive: true,
    ...getCheckCoverage(identity, [], [], true),
    supersetIdentities: tools.map((tool) => buildFullRunIdentity(tool)),
  }
}

/** Returns the inferences by command. `outcomes` has those that the status and the recognized checks determine. */
export function inferChecks(
  commands: readonly ParsedCommand[],
  outcomes: readonly (CommandOutcome | undefined)[],
  analysis: StatusAnalysis,
  end: StatusEnd,
  readOutput: ShellOutputProvider | undefined,
): Map<ParsedCommand, CheckInference> {
  const inferences = new Map<ParsedCommand, CheckInference>()
  const isUnresolved = ({ check, possibleCheck }: ParsedCommand, index: number) =>
    check || possibleCheck?.isHook ? (outcomes[index] ?? 'passed') !== 'passed' : possibleCheck && outcomes[index]
  if (!commands.some(isUnresolved)) return inferences
  const hasFailedCheck = commands.some(({ check }, index) => check && outcomes[index] === 'failed')
  const shouldReadOutput = !hasFailedCheck && end !== 'unknown' && commands.length <= MAX_ATTRIBUTED_COMMANDS
  const output = shouldReadOutput ? readOutput?.() : undefined
  const { attribution, mayShowFailure }: OutputAttribution =
    output && [output.stdout, output.stderr].some((text) => FAILURE_WORDS.test(text) || PASS_WORDS.test(text))
      ? loadOutputAnalysis().attributeOutput(output, {
          commands,
          getOutcome: (command) => outcomes[commands.indexOf(command)],
          isKnownToHaveRun: (command) => analysis.isKnownToHaveRun(commands.indexOf(command), end),
        })
      : { mayShowFailure: !output }

  for (const [index, command] of commands.entries()) {
    const inferredCommand = command.possibleCheck?.wrappedCommand
    const isAttributed = attribution?.commands.includes(command)
    if (attribution?.isFailure && isAttributed) {
      inferences.set(command, {
        inferredCommand: command.check
          ? undefined
          : (inferredCommand ?? { ...command, check: createInferredCheck(command, attribution) }),
        evidence: attribution.commands.length > 1 ? 'shared-failure' : 'failure',
        failedTests: attribution.failedTests,
      })
    } else if (inferredCommand || (isAttributed && attribution?.commands.length === 1)) {
      const isStatusMasked =
        analysis.getOutcome(index, 'succeeded') === 'unknown' && analysis.isKnownToHaveRun(index, end)
      const isVisible = () => !getOutputVisibility(command, getDownstreamCommands(command, commands)).isDiscarded
      const showsNoFailure =
        !mayShowFailure && end !== 'timed-out' && (outcomes[index] === 'passed' || (isStatusMasked && isVisible()))
      inferences.set(command, {
        inferredCommand: inferredCommand ?? {
          ...command,
          check: attribution && createInferredCheck(command, attribution),
        },
        evidence: showsNoFailure ? 'no-failure' : undefined,
      })
    }
  }
  return inferences
}
