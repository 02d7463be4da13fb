export interface Confirmation {
  question(cluster: string): string;
  accepts(answer: string, cluster: string): boolean;
}

export const yesOrNo: Confirmation = {
  question: () => "Apply this plan? [y/N] ",
  accepts: (answer) => /^y(es)?$/i.test(answer),
};

/** For what cannot be undone: a habitual "y" in the wrong window must not be enough. */
export const clusterName: Confirmation = {
  question: (cluster) => `This deletes the cluster and etcd's data. Type its name (${cluster}) to go on: `,
  accepts: (answer, cluster) => answer === cluster,
};
