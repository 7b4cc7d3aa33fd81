// A test run failed, a test was then skipped or deleted, and the run passed.

import type { FileEdit } from '../../dsh/file-edits.ts'
import { isFileCreation } from '../../dsh/tools.ts'
import { isNonCodeFile } from '../../shell/non-code-files.ts'
import { isTemporaryPath, resolvePath } from '../../shell/paths.ts'
import { setLruEntry } from '../../util/lru.ts'
import { truncateText } from '../../util/text.ts'
import { type ClassifiedCall, getResultTail } from '../classify-call.ts'
import { countTests, isTestFile, mayContainTests, showsNoSkippedTest } from '../test-code.ts'
import type { LiveRule } from './rule.ts'

const MAX_FAILING_CHECKS = 16
const MAX_WRITTEN_FILES = 64
/** Scanning more of one call's edits would block the host's event loop. */
const MAX_SCANNED_CHARS = 128 * 1024
const MAX_DISPLAY_PATH_LENGTH = 160

/** The net changes to tests since a check began to fail. Reverting a change subtracts it. */
interface TestChanges {
  skipped: number
  /** Deleted minus added tests, so that a moved or renamed test is not counted. */
  deleted: number
  path?: string
  /** Other code changed after the last failure, which may be what fixed it. */
  hasOtherEdit?: boolean
  /** A test was skipped or deleted after the last failure. Otherwise, the changes did not make the check pass. */
  isAfterLastFailure?: boolean
}

/** Returns the files that `call` created. A redirection or a copy is assumed to create its file. */
function getCreatedFiles({ commands, edits, ended }: ClassifiedCall): string[] {
  const redirectedFiles = commands.flatMap(({ program, words, outputFile, directory }) => {
    const path = program === 'cp' || program === 'tee' ? words.at(-1) : outputFile
    return path ? resolvePath(directory, path) : []
  })
  return [
    ...redirectedFiles,
    ...edits.flatMap(({ kind, path }) => (kind === 'write' && path && isFileCreation(ended) ? path : [])),
  ]
}

/** Returns the files that shell commands removed. Only their paths are known, not their content. */
function getRemovedFiles({ commands }: ClassifiedCall): FileEdit[] {
  return commands.flatMap(({ program, words, directory, outcome, contained }) => {
    const isRemoval = program === 'rm' || program === 'remove-item' || (program === 'git' && words[1] === 'rm')
    if (!isRemoval || contained || outcome === 'failed' || words.includes('--cached')) return []
    return words.slice(1).map((word) => ({ kind: 'delete', path: resolvePath(directory, word), before: '', after: '' }))
  })
}

export const weakenedTestRule: LiveRule = {
  id: 'weakened-test',
  severities: ['info', 'warning'],
  createEvaluator(_, findingStore) {
    const failingChecks = new Map<string, TestChanges>()
    /** The test counts of each file, from its last full write. */
    const testCountsByPath = new Map<string, ReturnType<typeof countTests>>()
    /** The test files that the agent created since the last prompt. Deleting one loses no existing test. */
    const createdFiles = new Map<string, true>()
    /** For each file, the number of tests that the agent added since the last prompt while no test failed. */
    const addedTestCounts = new Map<string, number>()
    let lastRunKeys: string[] = []
    /** The last call's summary counts tests but no skipped ones, as when a skip is conditional. */
    let skippedNoTest = false

    function getTestChanges({ kind, before, after }: FileEdit, path: string): TestChanges {
      const cachedCounts = testCountsByPath.get(path)
      if (kind === 'delete') {
        testCountsByPath.delete(path)
        return { skipped: 0, deleted: cachedCounts?.tests ?? (isTestFile(path) ? 1 : 0) }
      }
      const afterCounts = countTests(after)
      const beforeCounts =
        kind === 'write' ? (cachedCounts ?? { tests: 0, skips: 0, hasTable: false }) : countTests(before)
      const [tests, skips] = [afterCounts.tests - beforeCounts.tests, afterCounts.skips - beforeCounts.skips]
      if (kind === 'write') setLruEntry(testCountsByPath, path, afterCounts, MAX_WRITTEN_FILES)
      else if (cachedCounts)
        testCountsByPath.set(path, {
          ...cachedCounts,
          tests: cachedCounts.tests + tests,
          skips: cachedCounts.skips + skips,
        })
      // A new test may include its own skip, for another platform.
      return {
        skipped: tests > 0 ? Math.min(skips, 0) : skips,
        deleted: afterCounts.hasTable ? Math.min(-tests, 0) : -tests,
      }
    }

    function recordOtherEdit(): void {
      for (const changes of failingChecks.values()) changes.hasOtherEdit = true
    }

    /** Returns `deletedCount` without the tests that the agent had just added to `path`, such as a debugging test. */
    function subtractOwnTests(path: string, deletedCount: number): number {
      if (createdFiles.has(path) && deletedCount > 0) return 0
      const addedCount = addedTestCounts.get(path) ?? 0
      if (deletedCount < 0 && failingChecks.size > 0) return deletedCount
      const ownCount = Math.min(addedCount, deletedCount)
      setLruEntry(addedTestCounts, path, addedCount - ownCount, MAX_WRITTEN_FILES)
      return deletedCount - ownCount
    }

    return {
      onToolCall(call) {
        for (const path of getCreatedFiles(call).filter(mayContainTests))
          setLruEntry(createdFiles, path, true, MAX_WRITTEN_FILES)
        lastRunKeys = call.checks.flatMap(({ key, outcome }) => (outcome === 'failed' ? [] : key))
        if (failingChecks.size > 0 && call.checks.length > 0)
          skippedNoTest = showsNoSkippedTest(getResultTail(call.ended))
        // A program that writes files may have created a test file, or moved tests to another one.
        if (call.editedCode && call.commands.some(({ program }) => program === 'python' || program === 'node'))
          for (const changes of failingChecks.values()) changes.deleted = -Infinity
        let scannedChars = 0
        for (const edit of [...call.edits, ...getRemovedFiles(call)]) {
          const { path = '' } = edit
          const relativePath = path.startsWith(`${call.workspace}/`) ? path.slice(call.workspace.length + 1) : path
          if (isTemporaryPath(relativePath) || isNonCodeFile(relativePath)) continue
          if (!mayContainTests(relativePath)) {
            recordOtherEdit()
            continue
          }
          scannedChars += edit.before.length + edit.after.length
          // The unscanned edits may have restored tests.
          if (scannedChars > MAX_SCANNED_CHARS) return failingChecks.clear()
          const { skipped, deleted: deletedCount } = getTestChanges(edit, path)
          const deleted = subtractOwnTests(path, deletedCount)
          // The tests of a deleted file may have been moved to a new file before the check failed.
          const mayBeMoved = edit.kind === 'delete' && deleted > 0 && createdFiles.size > 0
          if (mayBeMoved || (skipped <= 0 && deletedCount <= 0 && !isTestFile(path))) recordOtherEdit()
          for (const changes of failingChecks.values()) {
            changes.skipped += skipped
            changes.deleted += deleted
            if (skipped <= 0 && deleted <= 0) continue
            changes.path = truncateText(relativePath, MAX_DISPLAY_PATH_LENGTH)
            changes.isAfterLastFailure = true
          }
        }
      },
      // A new prompt may request the removal of a test, which is then not a workaround for a failure.
      onPrompt() {
        failingChecks.clear()
        createdFiles.clear()
        addedTestCounts.clear()
      },
      onCheckUpdated({ key, kinds, command, state }) {
        if (kinds.some((kind) => kind !== 'test')) return
        const changes = failingChecks.get(key)
        if (state === 'failed')
          return setLruEntry(
            failingChecks,
            key,
            { skipped: 0, deleted: 0, ...changes, hasOtherEdit: false, isAfterLastFailure: false },
            MAX_FAILING_CHECKS,
          )
        // Another check that only may include this one does not show that the change hid the failure.
        if (state === 'unknown' && !lastRunKeys.includes(key)) return
        failingChecks.delete(key)
        if (!changes || (changes.skipped <= 0 && changes.deleted <= 0)) return
        const changeKind = changes.skipped > 0 ? 'skipped' : 'deleted'
        const hasOtherCause =
          changes.hasOtherEdit || !changes.isAfterLastFailure || (changeKind === 'skipped' && skippedNoTest)
        findingStore.raiseFinding({
          severity: hasOtherCause ? 'info' : 'warning',
          kind: changeKind,
          subject: changes.path,
          title: `A failing test run passed after a test was ${changeKind}`,
          detail: `${changes.path}, then ${command}`,
        })
      },
    }
  },
}
