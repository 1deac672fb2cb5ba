"""What each kind of result shows. `_report.view.Presenter` lists what a module here defines."""
