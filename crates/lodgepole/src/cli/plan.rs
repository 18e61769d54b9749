//! `lodgepole plan`

use super::job::JobFlags;
use super::{Result, output};
use crate::cluster::Layout;
use crate::planning::JobPlan;

/// Show what training would do, how it would store the table and what it would cost, without training
#[derive(clap::Args)]
pub struct Plan {
    /// Also compare the layouts of this many workers, or of those at these addresses, which are not contacted
    #[arg(long, value_name = "N|HOST:PORT,...", value_delimiter = ',')]
    workers: Vec<String>,
    /// Compare only this layout: rows, columns, or a grid such as 4x2
    #[arg(long, value_name = "LAYOUT", requires = "workers")]
    layout: Option<Layout>,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: JobFlags,
}

impl Plan {
    pub fn run(&self) -> Result<()> {
        let layouts = JobPlan::layouts(&self.workers, self.layout.unwrap_or_default(), None)?;
        let job = self.job.job(self.job.params.parse()?, &self.job.roles()?, None)?;
        let plan = JobPlan::new(&job, &layouts).map_err(|error| self.job.blame(error))?;
        if self.json { output::print_json(&serde_json::json!(plan)) } else { output::print(&plan.to_string()) }
    }
}
