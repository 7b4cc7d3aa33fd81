// The verdict that opens the audit report: the state of each kind of check, and the result of `--require`.

import { type CheckState, findDecisiveCheck, type ResolvedCheck } from '../../audit/checks/resolver.ts'
import { CHECK_KINDS, type CheckKind } from '../../shell/index.ts'
import { formatCount } from '../../util/format.ts'
import type { AuditReport, DataQuality, KindVerdict, Verdict } from './types.ts'

const MAX_FAILED_TESTS = 25

const STATE_LABELS: Record<CheckState, string> = {
  passed: 'passed',
  failed: 'failed',
  stale: 'is stale',
  unknown: 'is unknown',
  missing: 'did not run',
}

/** Ignores `tornTail`: it is a record that dsh was still writing, so no completed work is missing. */
export const hasCompleteLogs = ({ skippedEvents, corruptFrames, unreadLogs, missingSubagents }: DataQuality) =>
  skippedEvents + corruptFrames + unreadLogs.length + missingSubagents.length === 0

function explainState(kind: CheckKind, check: ResolvedCheck | undefined): Pick<KindVerdict, 'reason' | 'remedy'> {
  if (!check)
    return {
      reason: `No ${kind} command ran in this working tree.`,
      remedy: 'Have the agent run one, or add your own command to audit.checks.',
    }
  const command = `"${check.command}"`
  if (check.state === 'passed' && check.isPartial)
    return {
      reason: `${command} passed, but the log does not show that it runs the whole test suite.`,
      remedy: 'Run the whole suite after the last change. If this command is the whole suite, add it to audit.checks.',
    }
  if (check.state === 'passed') return { reason: `${command} passed after the last code change.` }
  if (check.state === 'failed') return { reason: `${command} failed.`, remedy: 'Fix the failure and run it again.' }
  if (check.state === 'stale')
    return { reason: `Code changed after ${command} last ran.`, remedy: 'Run it again after the last change.' }
  if (check.laterOperation)
    return {
      reason: `${command} passed, but "${check.laterOperation}" ran later, and the log does not show whether it changed code.`,
      remedy: 'Run the check again after it.',
    }
  if (check.isSetupError)
    return {
      reason: `${command} checked no code: it found nothing to run, or had a usage or installation error.`,
      remedy: 'Correct the command, its directory or the installation, and run it again.',
    }
  if (check.isInferred)
    return {
      reason: `${command} ran through a variable, a wrapper or a script that is not a recognized check, so it cannot prove a pass.`,
      remedy: 'Run the tool or the task directly, or add the command as it was typed to audit.checks.',
    }
  if (check.failureCount > 0)
    return {
      reason: `${command} failed, and no later run proves that the failure is fixed.`,
      remedy: 'Run it again as the last command, by itself.',
    }
  return {
    reason: `The log does not show whether ${command} passed.`,
    remedy: 'Run it to completion in the foreground, without a pipe or after "set -o pipefail".',
  }
}

export function buildVerdict(
  checks: readonly ResolvedCheck[],
  { signals, execution }: Pick<AuditReport, 'signals' | 'execution'>,
  changedCode: boolean,
  requiredKinds: readonly CheckKind[],
): Verdict {
  const kinds = CHECK_KINDS.map((kind): KindVerdict => {
    const check = findDecisiveCheck(checks.filter(({ kinds }) => kinds.includes(kind)))
    const state = check?.state === 'passed' && check.isPartial ? 'unknown' : (check?.state ?? 'missing')
    return {
      kind,
      state,
      required: requiredKinds.includes(kind),
      command: check?.command,
      ...explainState(kind, check),
    }
  })
  const states = kinds.flatMap(({ kind, state, required }) =>
    required || state !== 'missing' ? `${kind} ${STATE_LABELS[state]}` : [],
  )
  const warningCount = signals.filter(({ severity }) => severity === 'warning').length
  const summary = [
    states.join(', ') || (changedCode ? 'code changed, but no check ran' : 'no code changed and no check ran'),
    warningCount > 0 ? formatCount(warningCount, 'warning') : 'no warnings',
    ...(execution.openTurn ? ['a turn is still open'] : []),
    ...(hasCompleteLogs(execution.dataQuality) ? [] : ['logs are incomplete']),
  ].join('; ')
  const failedTests = [...new Set(checks.flatMap(({ failedTests = [] }) => failedTests))].slice(0, MAX_FAILED_TESTS)
  return { summary, failedTests, changedCode, checks: kinds }
}
