import type { Target } from '../config/app.ts';
import type { HealthCheck } from '../config/health-checks.ts';
import type { DeclaredCluster } from '../config/repo-config.ts';
import type { Bounds } from '../config/server-config.ts';
import type { Resource } from '../manifest/resource.ts';
import type { Gap } from '../source/gap.ts';
import type { DiscoveryCache } from './files/scan.ts';

export interface DiscoveryOptions {
  /** This repository's URLs, in any spelling. If no source uses one, a URL whose paths exist here counts. */
  readonly repoUrls: readonly string[];
  /** The branch that the tree stands for: for a pull request, its base. Null is the default branch. */
  readonly branch: string | null;
  readonly defaultBranch: string | null;
  /** The clusters of the server's config. */
  readonly clusters: readonly {
    readonly name: string;
    readonly server: string | null;
    readonly labels: Readonly<Record<string, string>>;
  }[];
  readonly cache?: DiscoveryCache;
  /** The only files that have changed. With it, the Helm releases that have no bearing on those may be left out. */
  readonly focus?: readonly string[];
}

/** What `.wavegate.yml` tells discovery. */
export interface Declared {
  /** Its own targets. Each one that renders Argo CD or Flux objects is a root. */
  readonly roots: readonly Target[];
  readonly clusters: readonly DeclaredCluster[];
}

export interface Discovered {
  readonly targets: Target[];
  /** AppProjects by name, with their destinations spelled as the targets' clusters. */
  readonly bounds: Map<string, Bounds>;
  readonly healthChecks: HealthCheck[];
  readonly gaps: Gap[];
  /** The keys of all the Applications, sets, Kustomizations and releases that were met. */
  readonly seen: ReadonlySet<string>;
  /** The files that define apps without being in an app's render: those of roots and of git generators. */
  readonly reads: ReadonlySet<string>;
  /** The Argo CD and Flux objects of the certain roots that no app deploys. */
  readonly rootObjects: readonly Resource[];
  /** The names of the apps whose releases were left out. */
  readonly folded: readonly string[];
  /** Every name that those releases may look up. */
  readonly foldedWords: ReadonlySet<string>;
}
