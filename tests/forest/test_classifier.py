import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuransac.forest import PrunedForestClassifier
from tests.forest.grown import rows


@parametrize_with_checks([PrunedForestClassifier(4, estimator=RandomForestClassifier(8))])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_keeps_32_trees():
    X, y, unseen = rows(200)
    classifier = PrunedForestClassifier(random_state=0).fit(X, y)
    assert type(classifier.forest_) is RandomForestClassifier
    assert len(classifier.estimators_) == 32
    assert classifier.score(*unseen) > 0.65


def test_in_a_pipeline_under_a_search_with_weights():
    X, y, unseen = rows()
    pruned = PrunedForestClassifier(estimator=RandomForestClassifier(12), random_state=0)
    grid = {"prunedforestclassifier__n_trees": [1, 10]}
    search = GridSearchCV(make_pipeline(StandardScaler(), pruned), grid, cv=2)
    search.fit(X, y, prunedforestclassifier__sample_weight=np.where(y == 2, 0.0, 1))
    assert len(search.best_estimator_[-1].estimators_) == 10
    assert set(search.predict(unseen[0])) == {0, 1}
