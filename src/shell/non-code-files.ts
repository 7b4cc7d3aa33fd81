// Identifies files that no test, linter, type checker or build is expected to cover.

const DOCUMENT_OR_IMAGE = /\.(?:md|markdown|rst|adoc|txt|log|pdf|docx?|pptx?|xlsx?|png|jpe?g|gif|webp|svg|ico)$/i
const METADATA_FILE = /^(?:readme|licen[cs]e|copying|notice|authors|changelog|codeowners|\.gitignore)$/i
/** Build configuration files that end in `.txt`. */
const BUILD_INPUT = /^(?:cmakelists|conanfile|constraints)\b|requirements/i

/** Excludes `spec`, which often contains design documents. */
const TEST_DIRECTORY =
  /(?:^|\/)_{0,2}(?:tests?|e2e|(?:[a-z]{1,16}[_-])?(?:test[_-]?data|fixtures?|snapshots?|goldens?)|golden[_-]?files|[^/]{1,100}\.[jt]sx?-snapshots)_{0,2}\//i

export const isInTestDirectory = (path: string) => TEST_DIRECTORY.test(path)

/** Any file in a test directory may be a test's input. The directories in the path of `workspace` itself are ignored. */
export function isNonCodeFile(path: string, workspace = ''): boolean {
  const projectPath = path.startsWith(`${workspace}/`) ? path.slice(workspace.length) : path
  if (isInTestDirectory(projectPath) && !path.endsWith('.log')) return false
  const name = path.slice(path.lastIndexOf('/') + 1)
  return (
    (DOCUMENT_OR_IMAGE.test(name) && !(name.endsWith('.txt') && BUILD_INPUT.test(name))) || METADATA_FILE.test(name)
  )
}
