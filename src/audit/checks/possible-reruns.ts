// Detects a script or a tool that may have rerun a failed check, although the log does not show which check.

import type { RerunLikelihood } from '../../session/types.ts'
import { runsGitHook } from '../../shell/git-hooks.ts'
import { mayShowFailure } from '../../shell/output/failure-text.ts'
import { type ClassifiedCall, getResultTail } from '../classify-call.ts'

const CHECK_WORD =
  /(?<![a-z])(?:(?:py|vi|unit)?tests?|specs?|e2e|smoke|(?:type)?checks?|lint|build|verify|validate|ci|gates?)(?![a-z])/i
const SUCCESS_TEXT =
  /\b(?:[1-9]\d{0,5} pass(?:ed|ing)|checks passed|pass [1-9])\b|\bPASS(?:ED)?\b|^ok \S|test result: ok|\bexit(?:_code)?\W{1,3}0\b/m

/** Returns undefined unless `call` ran an untracked operation, a formatting task or a Git hook, and shows no failure. */
export function getRerunLikelihood(call: ClassifiedCall): RerunLikelihood | undefined {
  const { untrackedOperation, verdict, command, commands, checks, autoFixedKeys, ended } = call
  if (verdict === 'failed' || verdict === 'unknown') return undefined
  if (!untrackedOperation && autoFixedKeys.length === 0 && !commands.some(runsGitHook)) return undefined
  const output = getResultTail(ended)
  if (mayShowFailure(output)) return undefined
  if (!untrackedOperation) return 'possible'
  const description = command ? untrackedOperation : `${untrackedOperation} ${call.getSummary()}`
  // The output of a call with a recognized check may be that check's.
  const showsSuccess = checks.every(({ isInferred }) => isInferred) && SUCCESS_TEXT.test(output)
  return showsSuccess || CHECK_WORD.test(description) ? 'likely' : 'possible'
}
